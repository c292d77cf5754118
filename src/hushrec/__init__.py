"""Recommendations for a multi-seller marketplace, without pooling private ratings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hushrec.errors import HushrecError

if TYPE_CHECKING:
    from hushrec import models as models
    from hushrec.data.events import read_events as read_events
    from hushrec.data.ratings import Ratings as Ratings
    from hushrec.data.scale import Scale as Scale
    from hushrec.evaluation.audit import audit as audit
    from hushrec.evaluation.comparison import evaluate as evaluate
    from hushrec.evaluation.studies import reproduce as reproduce
    from hushrec.inspection import inspect as inspect
    from hushrec.market.recommender import Recommender as Recommender
    from hushrec.market.recommender import load as load
    from hushrec.market.training import train as train
    from hushrec.privacy.perturbing import perturb as perturb
    from hushrec.privacy.reports import read_ratings as read_ratings
    from hushrec.progress import show_progress as show_progress
    from hushrec.publication import Publication as Publication
    from hushrec.publication import read_publication as read_publication
    from hushrec.seller import rankings as rankings
    from hushrec.seller.importing import import_rankings as import_rankings
    from hushrec.seller.publishing import publish as publish
    from hushrec.web.client import upload as upload
    from hushrec.web.service import serve as serve

__version__ = "0.1.0"

# Numba and Polars take a while to import, so each name is loaded when it is first used.
_MODULES = {"models": "models", "rankings": "seller.rankings"}
_HOMES = {
    "Publication": "publication",
    "Ratings": "data.ratings",
    "Recommender": "market.recommender",
    "Scale": "data.scale",
    "audit": "evaluation.audit",
    "evaluate": "evaluation.comparison",
    "read_events": "data.events",
    "reproduce": "evaluation.studies",
    "import_rankings": "seller.importing",
    "inspect": "inspection",
    "load": "market.recommender",
    "perturb": "privacy.perturbing",
    "publish": "seller.publishing",
    "read_publication": "publication",
    "read_ratings": "privacy.reports",
    "serve": "web.service",
    "show_progress": "progress",
    "train": "market.training",
    "upload": "web.client",
}
__all__ = ["HushrecError", *_MODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"hushrec.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"hushrec.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hushrec' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
