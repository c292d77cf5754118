"""A sparse matrix whose entries lie on the workers, in blocks of rows."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from hushrec.arrays import Array
from hushrec.cluster.workers import Future, Workers
from hushrec.models.rows import PerRow, Rows, joined
from hushrec.models.threads import balanced_bounds

_GRAM_ENTRIES_PER_TASK = 20_000_000


class Blocks(Rows):
    """This process knows only where each row starts: there are no `columns` or `values` here."""

    def __init__(self, workers: Workers, blocks: list[Future]) -> None:
        shapes = workers.gather([workers.submit(place, _shape, block) for place, block in enumerate(blocks)])
        counts, widths = zip(*shapes, strict=True)
        self._workers, self._blocks = workers, blocks
        self._spans = [slice(*ends) for ends in pairwise(np.cumsum([0, *map(len, counts)]).tolist())]
        vars(self).update(starts=np.append(0, np.cumsum(np.concatenate(counts), dtype=np.int64)), width=widths[0])

    def __repr__(self) -> str:
        return f"<{self.size:,} entries in {len(self._blocks)} blocks>"

    def _submit(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> list[Future]:
        def per_block(argument: Any) -> list[Any]:
            if isinstance(argument, Blocks):
                return argument._blocks
            if isinstance(argument, PerRow):
                return [argument.values[span] for span in self._spans]
            is_small = argument is None or np.isscalar(argument)
            return [argument if is_small else self._workers.share(argument)] * len(self._blocks)

        tasks = zip(self._blocks, *map(per_block, arguments), strict=True)
        return [self._workers.submit(place, work, *task) for place, task in enumerate(tasks)]

    def each(self, work: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._workers.gather(self._submit(work, arguments))

    def total(self, work: Callable[..., Any], *arguments: Any) -> Any:
        """Added in pairs on the workers, so that this process never holds every block's result."""
        parts, step = self._submit(work, arguments), 1
        while len(parts) > 1:
            pairs = [parts[first : first + 2] for first in range(0, len(parts), 2)]
            step *= 2
            parts = [self._workers.submit(step * place, sum, pair) for place, pair in enumerate(pairs)]
        return parts[0].result()

    def mapped(self, work: Callable[..., Rows], *arguments: Any) -> Rows:
        return Blocks(self._workers, self._submit(work, arguments))

    def stacked(self, below: Rows) -> Rows:
        return Blocks(self._workers, [*self._blocks, self._workers.share(below)])

    @cached_property
    def transposed(self) -> Rows:
        bounds = balanced_bounds(np.append(0, np.cumsum(self.column_counts)), len(self._blocks)).tolist()
        tasks = enumerate(self._for_each_range(_columns_of, bounds))
        return Blocks(
            self._workers, [self._workers.submit(place, _side_by_side, pieces) for place, (_, pieces) in tasks]
        )

    def with_gram(self, work: Callable[..., tuple[Array, ...]], extra: Rows, *arguments: Any) -> tuple[Array, ...]:
        """Each block adds its share of the Gram matrix to `extra`, for one range of the columns at a time."""
        entries = self.total(
            lambda block: np.minimum(np.bincount(block.columns, block.counts[block.owners], block.width), block.width)
        )
        count = max(self._workers.count, int(entries.sum() // _GRAM_ENTRIES_PER_TASK))
        bounds = balanced_bounds(np.append(0, np.cumsum(entries)), count).tolist()
        shared = [self._workers.share(argument) for argument in (extra, *arguments)]
        running: list[Future] = []
        for place, (span, pieces) in enumerate(self._for_each_range(_gram_rows, bounds)):
            running.append(self._workers.submit(place, _on_gram_rows, work, span, pieces, *shared))
            if place >= 2 * self._workers.count:  # or the whole matrix might pile up
                running[place - 2 * self._workers.count].result()
        return tuple(joined(self._workers.gather(running)))

    def _for_each_range(
        self, cut: Callable[[Rows, slice], Any], bounds: list[int]
    ) -> Iterator[tuple[slice, list[Future]]]:
        for first, last in pairwise(bounds):
            span = slice(first, last)
            yield span, [self._workers.submit(place, cut, block, span) for place, block in enumerate(self._blocks)]


def _shape(block: Rows) -> tuple[Array, int]:
    return block.counts.astype(np.int32), block.width


def _as_sparse(rows: Rows) -> Any:
    return sparse.csr_array((rows.values, rows.columns, rows.starts.astype(np.int32)), (len(rows), rows.width))


def _as_rows(matrix: Any) -> Rows:
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), matrix.data, matrix.shape[1])


def _columns_of(block: Rows, span: slice) -> Any:
    return _as_sparse(block.transposed)[span]


def _side_by_side(pieces: list[Any]) -> Rows:
    return _as_rows(sparse.hstack(pieces, format="csr"))


def _gram_rows(block: Rows, span: slice) -> Any:
    return _columns_of(block, span) @ _as_sparse(block)


def _on_gram_rows(
    work: Callable[..., tuple[Array, ...]], span: slice, pieces: list[Any], extra: Rows, *arguments: Any
) -> tuple[Array, ...]:
    part = _as_rows(sum(pieces, _as_sparse(extra)[span]))
    gram = Rows(
        np.pad(part.starts, (span.start, part.width - span.stop), "edge"), part.columns, part.values, part.width
    )
    return tuple(array[span].copy() for array in work(Rows.empty(0, gram.width), gram, *arguments))
