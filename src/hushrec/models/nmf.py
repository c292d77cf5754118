"""Non-negative matrix factorisation by multiplicative updates."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from hushrec.arrays import Array, Codes, Floats
from hushrec.models.factors import Factors
from hushrec.models.protocol import TrainingSet
from hushrec.models.simd import LANES, aligned_zeros, load, padded, splat, store, total
from hushrec.models.threads import kernel, run_on_rows
from hushrec.progress import track
from hushrec.settings import Settings

_SMALLEST_FACTOR = np.float32(1e-9)  # keeps a dying factor out of the processor's slow subnormal range


class NMF(Settings):
    """estimate = q_i . p_u, with p <- p * sum(q r) / (sum(q estimate) + regularisation n_u p), and q likewise.

    Both sides are updated from the same old values. An unknown user or item gets no estimate.
    """

    factors: int = Field(default=15, ge=1, le=4096)
    epochs: int = Field(default=50, ge=1, le=100_000)
    regularisation: float = Field(default=0.06, gt=0)

    def fit(self, data: TrainingSet, seed: int) -> Factors:
        random = np.random.default_rng(seed)
        p, q = (padded(random.random((size, self.factors), np.float32)) for size in (data.n_users, data.n_items))
        next_p, next_q = aligned_zeros(*p.shape), aligned_zeros(*q.shape)
        penalty = np.float32(self.regularisation)
        for _ in track(range(self.epochs), "Training nmf"):
            for rows, own, other, out in ((data.by_user, p, q, next_p), (data.by_item, q, p, next_q)):
                run_on_rows(_update, rows.starts, rows.columns, rows.values, own, other, self.factors, penalty, out)
            p, q, next_p, next_q = next_p, next_q, p, q
        no_bias = np.zeros(data.n_users, np.float32), np.zeros(data.n_items, np.float32)
        trained = Factors.trained(data, *no_bias, p[:, : self.factors], q[:, : self.factors])
        return replace(trained, mean=0.0, needs_both=True)


@kernel
def _update(
    first: int, last: int, starts: Array, columns: Codes, values: Floats,
    own: Floats, other: Floats, factors: int, regularisation: float, out: Floats,
) -> None:  # fmt: skip
    width = own.shape[1]
    for row in range(first, last):
        rated, ratings = columns[starts[row] : starts[row + 1]], values[starts[row] : starts[row + 1]]
        for k in range(0, width, LANES):
            mine = load(own, row, k)
            wanted, reached = splat(0), mine * (regularisation * len(rated)) + _SMALLEST_FACTOR
            for entry in range(len(rated)):
                theirs = load(other, rated[entry], k)
                products = mine * theirs
                if width > LANES:
                    products = splat(0)
                    for j in range(0, width, LANES):
                        products += load(own, row, j) * load(other, rated[entry], j)
                wanted += theirs * ratings[entry]
                reached += theirs * total(products)
            store(out, row, k, mine * wanted / reached)
        # Noisy ratings can be negative, and so can their sum.
        for k in range(factors if len(rated) else 0):
            out[row, k] = max(out[row, k], _SMALLEST_FACTOR)
