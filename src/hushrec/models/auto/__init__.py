"""The default model. It takes every input as evidence of known quality."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from hushrec.arrays import Array
from hushrec.models.auto.caution import best_caution, split_picks
from hushrec.models.auto.picks import Picks, Spectrum
from hushrec.models.auto.ranking import Ranker
from hushrec.models.auto.tastes import Tastes
from hushrec.models.protocol import TrainingSet
from hushrec.models.rows import Rows
from hushrec.models.simd import LANES, round_up
from hushrec.models.threads import one_blas_thread
from hushrec.settings import Settings

_DENSE = 40
"""Ratings per user or item from which longer vectors pay, and the chain settles sooner."""
_SELLERS_SHARE_OF_POPULARITY = 0.1
_NEGLIGIBLE_SHARE = 0.002
"""So few held-out picks are not worth a second fit."""


class Auto(Settings):
    """score = P(pick) * P(like), from a regression of each item on the others and Bayesian matrix factorisation."""

    reads_content: ClassVar[bool] = True
    reads_evidence: ClassVar[bool] = True
    runs_on_cluster: ClassVar[bool] = True

    factors: int | None = Field(default=None, ge=1, le=255)
    sweeps: int | None = Field(default=None, ge=10, le=10_000)
    rank: int = Field(default=64, ge=1, le=512)
    neighbours: int = Field(default=64, ge=1, le=1024)

    def fit(self, data: TrainingSet, seed: int) -> Ranker:
        # A stream of its own: one shared with a caller's simulated noise would tie the two together.
        random = np.random.default_rng(seed).spawn(1)[0]
        dense = data.by_user.size >= _DENSE * (data.n_users + data.n_items)
        size = round_up(self.factors + 1) if self.factors else 2 * LANES if dense else LANES
        sweeps = self.sweeps or (60 if dense else 100)
        with one_blas_thread():
            picks, spectrum = self._fit_picks(data, random)
            tastes = Tastes.fit(data, spectrum, size, sweeps, random) if data.by_user.size else None
        return Ranker.of(picks, tastes, data.liked, data.history)

    def _fit_picks(self, data: TrainingSet, random: np.random.Generator) -> tuple[Picks, Spectrum]:
        def fit(history: Rows) -> tuple[Picks, Spectrum]:
            spectrum = Spectrum.of(history, data.features, data.sellers, self.rank, random)
            return Picks.fit(spectrum, self.neighbours, _popularity(history, data.sellers.counts)), spectrum

        kept, held = split_picks(data.history, random)
        picks, spectrum = fit(kept)
        caution = best_caution(picks, kept, held)
        if held.size > _NEGLIGIBLE_SHARE * kept.size:
            picks, spectrum = fit(data.history)
        return picks.with_caution(caution), spectrum


def _popularity(history: Rows, told: Array) -> Array:
    own = history.column_sums()
    # Sellers' counts, however large, weigh no more than a share of the marketplace's own: in all, and at the top.
    told = told * min(
        1, *(_SELLERS_SHARE_OF_POPULARITY * size(own) / max(size(told), 1e-9) for size in (np.sum, np.max))
    )
    return np.asarray((own + told + 0.5) / (len(history) + 1))
