"""What is known of users and items apart from the values of their ratings."""

from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Floats
from hushrec.models.auto.picks import Spectrum
from hushrec.models.content import topics_of
from hushrec.models.embedding import multiply
from hushrec.models.protocol import TrainingSet
from hushrec.models.rows import Rows

# A trait's size sets how far its ridge lets it count at first.
_CONSTANT, _STRONG = 10, 3
_TOPICS = 32


def history_terms(history: Rows, per_item: Floats) -> Floats:
    """For each user: 1, the log of the history's length, and a sum over its items. A device does the same."""
    lengths = np.maximum(history.counts, 1).astype(np.float32)
    return np.column_stack(
        [np.ones_like(lengths), np.log(lengths), multiply(history, per_item) / np.sqrt(lengths)[:, None]]
    )


@dataclass(frozen=True)
class UserTraits:
    """traits = history_terms(history, per_item) @ transform"""

    per_item: Floats
    transform: Floats
    values: Floats

    @classmethod
    def of(cls, history: Rows, spectrum: Spectrum) -> "UserTraits":
        per_item = (spectrum.directions / spectrum.norms[:, None]).astype(np.float32)
        terms = history.gathered(history_terms, per_item)
        sizes = np.concatenate(
            [
                [_CONSTANT, _STRONG * _inverse_spread(terms[:, 1:2])],
                np.full(per_item.shape[1], _inverse_spread(terms[:, 2:])),
            ]
        )
        transform = np.diag(sizes).astype(np.float32)
        transform[0, 1:] = -terms.mean(axis=0, dtype=np.float64)[1:] * sizes[1:]
        return cls(per_item, transform, terms @ transform)


def item_traits(data: TrainingSet, spectrum: Spectrum, random: np.random.Generator) -> Floats:
    """The first two are a constant and the log count."""
    counts = np.maximum(data.history.column_counts, 1)[:, None]
    rated, sellers = data.item_counts > 0, data.sellers
    groups = [
        (np.log(counts), _STRONG),
        (spectrum.directions * np.sqrt(spectrum.strengths) * spectrum.norms[:, None] / counts**0.25, 1),
    ]
    if data.features is not None:
        groups.append((topics_of(data.features, _TOPICS, random), 1))
    columns = [np.full((data.n_items, 1), _CONSTANT)]
    columns += [(group - group[rated].mean(axis=0)) * size * _inverse_spread(group[rated]) for group, size in groups]
    if sellers.counts.any():
        # Not rescaled: counts that were weighed down to nothing must stay nothing.
        told = np.log1p(sellers.counts)[:, None]
        columns.append(_STRONG * (told - told[rated].mean()))
    return np.hstack(columns, dtype=np.float32)


def _inverse_spread(group: Array) -> float:
    """Zero for traits in which the rows differ by no more than rounding."""
    spread = float(np.sqrt(group.var(axis=0, dtype=np.float64).sum() / max(group.shape[1], 1)))
    return 1 / spread if spread > 1e-3 * np.abs(group).max(initial=0) else 0
