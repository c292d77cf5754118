"""Files read on the workers, and dealt out again so that each part has a range of the users."""

import logging
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hushrec.cluster.blocks import Blocks
from hushrec.cluster.workers import Future, Workers
from hushrec.data.events import STRENGTH, merge_events
from hushrec.data.ratings import Ratings, merge, rows_text
from hushrec.data.reading import Source, is_path, tables_in
from hushrec.errors import HushrecError
from hushrec.models.feedback import Feedback
from hushrec.models.rows import Rows
from hushrec.privacy.readers import Readers
from hushrec.progress import collected_notes, task

log = logging.getLogger(__name__)

ROWS_PER_PART = 5_000_000
_SAMPLES_PER_FILE = 1000


@dataclass(frozen=True)
class _Noted:
    rows: Ratings
    notes: list[tuple[int, str]]


class SpreadFeedback(Feedback):
    def __init__(self, workers: Workers, ratings: Source, events: Source, readers: Readers) -> None:
        self._workers = workers
        with task("Reading on the cluster"):
            if readers.scale is None:  # no file may choose a scale for itself
                found = workers.gather(self._for_each_file(ratings, readers.scale_in))
                readers = replace(readers, scale=next(filter(None, found), None))
            self.scale = readers.declared
            own = self._for_each_file(ratings, partial(_noted, readers.ratings))
            acts = self._for_each_file(events, partial(_noted, readers.events))
            sizes, samples = zip(*self._outlines(own + acts), strict=True) if own + acts else ((), ())
            log.info("The workers read %s from %s files.", rows_text(sum(sizes)), len(sizes))
            ranges = list(pairwise(["", *_cuts(sizes, samples, workers.count), None]))
            self._ratings = self._dealt(own, ranges, merge, Ratings.none(self.scale))
            self._events = self._dealt(acts, ranges, merge_events, Ratings.none(STRENGTH))

    def _for_each_file(self, sources: Source, work: Callable[[Source], Any]) -> list[Future]:
        files = [] if sources is None else tables_in(sources)
        if not all(map(is_path, files)):
            raise HushrecError("A cluster reads files that its workers can reach. Write the frame as Parquet files.")
        return [self._workers.submit(place, work, Path(file).absolute()) for place, file in enumerate(files)]

    def _outlines(self, parts: list[Future]) -> list[tuple[int, list[str]]]:
        """Also passes on the workers' warnings."""
        found = self._workers.gather([self._workers.submit(place, _outline, part) for place, part in enumerate(parts)])
        for level, note in (entry for _, notes in found for entry in notes):
            if level >= logging.WARNING:
                log.log(level, "%s", note)
        return [outline for outline, _ in found]

    def _dealt(
        self, files: list[Future], ranges: list[Any], combine: Callable[[list[Ratings]], Ratings], nothing: Ratings
    ) -> list[Future]:
        parts = []
        for number, ends in enumerate(ranges):
            pieces = [self._workers.submit(place, _users_between, file, *ends) for place, file in enumerate(files)]
            parts.append(self._workers.submit(number, _noted, combine, pieces or [self._workers.share(nothing)]))
        self._outlines(parts)
        return parts

    def _submit(self, work: Callable[..., Any], *arguments: Any) -> list[Future]:
        shared = [self._workers.share(argument) for argument in arguments]
        parts = enumerate(zip(self._ratings, self._events, strict=True))
        return [self._workers.submit(place, _on_part, work, *part, *shared) for place, part in parts]

    def each(self, work: Callable[..., Any]) -> list[Any]:
        return self._workers.gather(self._submit(work))

    def rows(self, work: Callable[..., Rows], *arguments: Any) -> Rows:
        return Blocks(self._workers, self._submit(work, *arguments))


def _noted(work: Callable[[Any], Ratings], source: Any) -> _Noted:
    with collected_notes() as notes:
        return _Noted(work(source), notes)


def _outline(part: _Noted) -> tuple[tuple[int, list[str]], list[tuple[int, str]]]:
    users = part.rows.users
    return (len(users), users.ids.pick(users.codes[:: len(users) // _SAMPLES_PER_FILE + 1])), part.notes


def _cuts(sizes: Sequence[int], samples: Sequence[list[str]], workers: int) -> list[str]:
    """User ids between which lie about as many rows each."""
    weighted = sorted((user, size / len(users)) for size, users in zip(sizes, samples, strict=True) for user in users)
    count = workers * -(-sum(sizes) // (workers * ROWS_PER_PART))
    places = np.searchsorted(
        np.cumsum([weight for _, weight in weighted]), np.arange(1, count) * sum(sizes) / max(count, 1)
    )
    return sorted({weighted[place][0] for place in places if weighted[place][0] > weighted[0][0]})


def _users_between(part: _Noted, first: str, end: str | None) -> Ratings:
    users = part.rows.users
    codes = [len(users.ids) if name is None else bisect_left(users.ids.names, name) for name in (first, end)]
    return part.rows.take(np.arange(*np.searchsorted(users.codes, np.array(codes, np.int32))))


def _on_part(work: Callable[..., Any], ratings: _Noted, events: _Noted, *arguments: Any) -> Any:
    return work(ratings.rows, events.rows, *arguments)
