"""How one run of the service is set up."""

from typing import ClassVar

from pydantic import Field

from hushrec.settings import Settings


class Options(Settings):
    VARIABLE: ClassVar[str] = "HUSHREC_SERVICE_OPTIONS"

    database: str | None = None
    retrain_hours: float = Field(default=24, ge=0)
    """0 leaves all training to requests."""
    rate_limit: int = Field(default=3_000_000, ge=1)
    """Requests a minute, for each of the marketplace's own keys and each worker."""
    allow_origins: tuple[str, ...] = ()
    demo_shop: bool = False
