"""The two published studies, run again."""

from hushrec.errors import HushrecError, quote
from hushrec.evaluation.report import Report
from hushrec.evaluation.studies import local_privacy, marketplace
from hushrec.files import PathLike
from hushrec.market.training import check_seed

STUDIES = {"marketplace": marketplace.run, "local-privacy": local_privacy.run}


def reproduce(study: str, *, out: PathLike | None = None, folds: int = 5, seed: int = 0) -> Report:
    """Run a study in full, and judge its claims. `out` gets the report, and lets an interrupted run resume."""
    if study not in STUDIES:
        raise HushrecError(f"The studies are {' and '.join(STUDIES)}, not {quote(study)}.")
    check_seed(seed)
    return STUDIES[study](out, folds, seed)
