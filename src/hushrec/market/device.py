"""The item-only form of an `auto` model, from which a shopper's device ranks. The browser script reads it."""

import numpy as np

from hushrec.arrays import Array
from hushrec.container import pack
from hushrec.data.ratings import Ratings
from hushrec.market.state import State
from hushrec.models.auto.ranking import LIKING_SLOPE, Ranker

FORMAT = "hushrec-device-model"
VERSION = 1
FEWEST_PEOPLE = 5


def exported_items(state: State, ratings: Ratings) -> Array:
    """Those that enough people picked, without any whose taste vector a few raters could be read from."""
    pickers = np.bincount(state.seen_items, minlength=len(state.items))
    raters = np.bincount(ratings.items.codes_in(state.items), minlength=len(state.items))
    return np.flatnonzero((pickers >= FEWEST_PEOPLE) & ((raters == 0) | (raters >= FEWEST_PEOPLE)))


def export_for_devices(state: State, ratings: Ratings) -> bytes:
    """`ratings` are those that the model was trained on."""
    ranker, kept = state.fitted, exported_items(state, ratings)
    assert isinstance(ranker, Ranker)
    picks, tastes, links = ranker.picks, ranker.tastes, ranker.picks.links
    places = np.full(len(state.items), -1, np.int32)
    places[kept] = np.arange(len(kept))
    inside = (places[links.owners] >= 0) & (places[links.columns] >= 0)
    parts: dict[str, object] = {
        "items": state.items.pick(kept),
        "scale": state.scale.bounds,
        "general_scores": state.general_scores[kept],
        "sources": picks.sources[kept],
        "targets": picks.targets[kept],
        "link_starts": np.searchsorted(places[links.owners[inside]], np.arange(len(kept) + 1)).astype(np.int32),
        "link_items": places[links.columns[inside]],
        "link_weights": links.values[inside],
        "popularity": picks.popularity[kept] * np.float32(picks.popularity_weight),
    }
    if tastes is not None and len(kept):
        parts |= {
            "tastes": {
                "mean": tastes.mean,
                "deviation": tastes.deviation,
                "liked": ranker.liked,
                "slope": LIKING_SLOPE,
                "precision": float(tastes.user_noise[-1, 0]),
            },
            "vectors": tastes.items[kept],
            "item_precisions": tastes.item_noise[kept, 0],
            "history_vectors": tastes.history_vectors[kept],
            "history_weights": tastes.history_weights,
            "prior_precision": tastes.user_precision,
        }
    return pack(FORMAT, VERSION, parts)
