import logging
from typing import Annotated

from typer import Option

import hushrec
from hushrec.cli import options
from hushrec.errors import HushrecError

log = logging.getLogger(__name__)


def run(
    epsilon: Annotated[float, Option(help="The guarantee of the publications to attack.")] = 3.0,
    trials: Annotated[int, Option(help="Runs for each attack. More give tighter bounds.")] = 1000,
    output_format: options.Format = None,
) -> None:
    """Attack the privacy mechanisms, and check that they hold."""
    from hushrec.cli.output import emit

    result = hushrec.audit(epsilon, trials=trials)
    emit([result.findings], output_format)
    if not result.passed:
        raise HushrecError("The audit failed. Do not publish or perturb with this installation.")
    log.info("The audit passed: no check found more privacy loss than is promised.")
