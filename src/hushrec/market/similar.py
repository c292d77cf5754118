"""How like a basket each item is."""

import numpy as np

from hushrec.arrays import Array, Codes, Doubles
from hushrec.market.basis import Basis
from hushrec.market.state import State


def similar_scores(state: State, basket: Codes) -> tuple[Array, Doubles, Array]:
    """Per item: what to sort by, the score to show, and its Basis. Where nothing is known, popular items follow."""
    own = state.fitted.similarity(basket) if len(basket) else None
    scores = _shared_raters(state, basket) if own is None else np.asarray(own, np.float64)
    basis = np.where(scores == 0, Basis.POPULAR, Basis.TOGETHER if own is None else Basis.SIMILAR)
    # Items with no likeness go between the like and the unlike, by popularity.
    general = state.general_scores.astype(np.float64)
    popular = (general - general.min()) / max(np.ptp(general), 1e-30)
    return np.where(scores > 0, scores, np.where(scores == 0, -1 + popular, scores - 2)), scores, basis


def _shared_raters(state: State, basket: Codes) -> Doubles:
    """The cosine between each item's raters and the basket items' raters."""
    n_items = len(state.items)
    norms = np.sqrt(np.maximum(np.bincount(state.seen_items, minlength=n_items), 1))
    weights = np.zeros(n_items)
    weights[basket] = 1 / norms[basket] / max(len(basket), 1)
    owners = np.repeat(np.arange(len(state.users)), np.diff(state.seen_starts))
    overlap = np.bincount(owners, weights[state.seen_items], len(state.users))
    return np.asarray(np.bincount(state.seen_items, overlap[owners], n_items) / norms)
