"""What a shopper will pick next: each item regressed on all the others, in memory linear in the items.

The regression is EASE's (Steck, 2019), whose weights are the inverse of the items' Gram matrix. Here that matrix is a
low-rank part plus a sparse remainder, so its inverse is too, by Woodbury's identity.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushrec.arrays import Array, Codes, Doubles, Floats
from hushrec.models.auto.remainder import invert_remainder
from hushrec.models.embedding import leading_directions, multiply
from hushrec.models.factors import item_tiles
from hushrec.models.protocol import SellerEvidence
from hushrec.models.rows import Rows
from hushrec.models.simd import padded

_LONGEST_HISTORY = 1000
_HEAVY_USER_DAMPING = 0.2
_LEAST_RIDGE = 15
_RIDGE_PER_PICK = 0.5
_CONTENT_SHARE = 0.05
_LEAST_STRENGTH, _STRENGTH_OF_LINKS = 0.01, 0.05


@dataclass(frozen=True)
class Spectrum:
    """The Gram matrix scaled to a unit diagonal: `rows`' own, plus `pairs`, plus `ridge`."""

    rows: Rows
    pairs: Rows
    norms: Doubles
    directions: Floats
    strengths: Floats
    """The low-rank part's eigenvalues, less the largest one left out."""

    @classmethod
    def of(
        cls, history: Rows, features: Rows | None, sellers: SellerEvidence, rank: int, random: np.random.Generator
    ) -> "Spectrum":
        history = _sampled(history, random)
        lengths = np.maximum(history.counts, 1)
        weights = lengths**-_HEAVY_USER_DAMPING
        rows = history.scaled(weights * np.sqrt(lengths.sum() / (weights**2 @ lengths)))
        # Chance meetings of items grow with the length of the histories that they are in.
        ridge = _LEAST_RIDGE + 2 * float(np.average(lengths, weights=lengths))
        if features is not None:
            # Each term counts as a shopper who picked the items that have it.
            norms = np.sqrt(np.maximum(features.sums(features.values**2), 1e-9))
            rows = rows.stacked(_sampled(features.scaled(np.sqrt(_CONTENT_SHARE * ridge) / norms).transposed, random))
        picked = rows.column_sums(2) + sellers.paired
        norms = np.sqrt(picked * (1 + _RIDGE_PER_PICK) + ridge)
        rows = rows.scaled(columns=1 / norms)
        directions, values = leading_directions(rows, rank + 1, random)
        strengths = values[:rank] ** 2 - (values[rank] ** 2 if len(values) > rank else 0)
        return cls(rows, sellers.pairs.scaled(1 / norms, 1 / norms), norms, directions[:, :rank], strengths)


def _sampled(rows: Rows, random: np.random.Generator) -> Rows:
    """Work grows with the square of a row's length, so very long rows are thinned."""
    if rows.counts.max(initial=0) <= _LONGEST_HISTORY:
        return rows
    return rows.sampled(_LONGEST_HISTORY / np.maximum(rows.counts, 1), int(random.integers(2**62)))


@dataclass(frozen=True)
class Picks:
    """Having picked i adds sources[i] . targets[j] + links[i, j] to the chance of picking j."""

    sources: Floats
    targets: Floats
    link_starts: Array
    link_items: Codes
    link_weights: Floats
    norms: Floats
    popularity: Floats
    """The share of shoppers who pick each item."""
    strengths: Floats
    """Of each direction, next to the strongest."""
    popularity_weight: float = 0.0

    @classmethod
    def fit(cls, spectrum: Spectrum, neighbours: int, popularity: Array) -> "Picks":
        basis, norms = spectrum.directions * np.sqrt(spectrum.strengths), spectrum.norms
        links, diagonal = invert_remainder(spectrum.rows, spectrum.pairs, basis, neighbours)
        # The remainder's inverse is (I - links') diag(diagonal).
        weighted = basis * diagonal[:, None]
        sources = weighted - multiply(links.transposed, weighted)
        targets = (basis - multiply(links, basis)) * diagonal[:, None]
        targets = targets @ np.linalg.pinv(np.eye(basis.shape[1]) + basis.T @ sources).T.astype(np.float32)
        own = np.maximum(diagonal - (sources * targets).sum(axis=1), 0.1 * diagonal)
        links = links.scaled(norms * diagonal / own, 1 / norms).transposed
        scaled = padded(sources / norms[:, None]), padded(targets * (norms / own)[:, None])
        strengths = np.maximum(
            padded(spectrum.strengths[None] / spectrum.strengths.max(initial=1e-9))[0], _LEAST_STRENGTH
        )
        per_item = norms.astype(np.float32), popularity.astype(np.float32)
        return cls(*scaled, links.starts, links.columns, links.values, *per_item, strengths)

    def with_caution(self, caution: float) -> "Picks":
        """Above zero, weak directions and links count for less, and popularity for more."""
        return replace(
            self,
            targets=self.targets * self.strengths ** np.float32(caution),
            link_weights=self.link_weights * np.float32(_STRENGTH_OF_LINKS ** max(caution, 0)),
            popularity_weight=0.01 + 1.2 * max(caution, 0) ** 2,
        )

    @cached_property
    def tiles(self) -> Floats:
        return item_tiles(self.targets, np.zeros(len(self.targets), np.float32))

    @cached_property
    def links(self) -> Rows:
        return Rows(self.link_starts, self.link_items, self.link_weights, len(self.norms))
