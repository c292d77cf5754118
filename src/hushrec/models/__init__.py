"""The models, by class and by name."""

from collections.abc import Mapping

from hushrec.errors import HushrecError, quote
from hushrec.models.auto import Auto
from hushrec.models.auto.ranking import Ranker
from hushrec.models.baseline import Baseline
from hushrec.models.coclustering import CoClustering
from hushrec.models.content import Content
from hushrec.models.factors import Factors
from hushrec.models.hybrid import Hybrid
from hushrec.models.knn import KNN, KNNZScore, Neighbours
from hushrec.models.nmf import NMF
from hushrec.models.protocol import Fitted, Model, TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.svd import SVD
from hushrec.models.svdpp import SVDpp
from hushrec.settings import Settings

__all__ = [
    "KNN",
    "MODELS",
    "NMF",
    "SVD",
    "Auto",
    "Baseline",
    "CoClustering",
    "Content",
    "Factors",
    "Fitted",
    "Hybrid",
    "KNNZScore",
    "Model",
    "Rows",
    "SVDpp",
    "TrainingSet",
]

DEFAULT_MODEL = "auto"
MODELS: dict[str, type[Settings]] = {
    "auto": Auto,
    "baseline": Baseline,
    "svd": SVD,
    "svdpp": SVDpp,
    "nmf": NMF,
    "knn": KNN,
    "knn-zscore": KNNZScore,
    "coclustering": CoClustering,
    "content": Content,
    "hybrid": Hybrid,
}
SAVED_KINDS: dict[str | None, type[Fitted]] = {fitted.kind: fitted for fitted in (Factors, Neighbours, Ranker)}


def resolve(model: str | Model, settings: Mapping[str, object] | None = None) -> Model:
    """Turn a name and its settings into a model. A configured model passes through."""
    chosen: object = model
    if isinstance(model, str):
        if model.lower() not in MODELS:
            raise HushrecError(f"There is no model {quote(model)}. Choose one of: {', '.join(MODELS)}.")
        chosen = MODELS[model.lower()](**(settings or {}))
    elif settings:
        raise HushrecError("Settings go with a model's name. Pass them to the model's class instead.")
    if isinstance(chosen, type) or not isinstance(chosen, Model):
        raise HushrecError("A model is a name, or an object with fit(data, seed) such as hushrec.models.SVD().")
    return chosen


def name_of(model: object) -> str:
    return next((name for name, kind in MODELS.items() if type(model) is kind), type(model).__name__)
