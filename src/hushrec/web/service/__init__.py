"""The marketplace's service."""

import logging
import os
import socket
import tempfile
from collections.abc import Sequence
from typing import Any

from hushrec.data.scale import Scale, ScaleLike
from hushrec.errors import HushrecError, require_extra

require_extra("service", "fastapi", "fastapi_offline", "uvicorn", "sqlalchemy", "alembic", "prometheus_client")

from hushrec.web.service.options import Options  # noqa: E402
from hushrec.web.service.store.database import Database  # noqa: E402

log = logging.getLogger(__name__)

_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serve(
    host: str = "127.0.0.1",
    port: int = 8000,
    database: str | None = None,
    *,
    workers: int = 1,
    scale: ScaleLike = None,
    step: float | None = None,
    retrain_hours: float | None = None,
    rate_limit: int | None = None,
    allow_origins: Sequence[str] = (),
    demo_shop: bool = False,
) -> None:
    """Run the service until it is stopped. `scale` is fixed once there is data."""
    import uvicorn

    limits = {"retrain_hours": retrain_hours, "rate_limit": rate_limit}
    given: dict[str, Any] = {name: value for name, value in limits.items() if value is not None}
    options = Options(database=database, allow_origins=tuple(allow_origins), demo_shop=demo_shop, **given)
    check_free(host, port)
    with Database.opened(database) as store:
        if scale is not None or step is not None:
            store.declare_scale(Scale.of(scale or store.scale().bounds, step))
        log.info("Serving on http://%s:%s from %s, for ratings of %s.", host, port, store, store.scale())
        log.info("The API is described at /docs, and the operator's page is at /.")
        log.info("Make a key with: hushrec keys create%s", f" --database {store}" if database else "")
    if host not in _LOOPBACK:
        log.warning("Other machines can reach this address. Put TLS in front of it, or keys travel in clear.")
    # Workers are new processes, and the environment keeps the database's password out of the process list.
    os.environ[Options.VARIABLE] = options.model_dump_json()
    with tempfile.TemporaryDirectory(prefix="hushrec-metrics-") as metrics:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics
        uvicorn.run(
            "hushrec.web.service.app:from_environment",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            access_log=False,  # it would hold user ids and addresses
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=30,
            timeout_worker_healthcheck=60,
        )


def check_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise HushrecError(f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port.") from None
