"""Finished parts of a long run, kept on disk so that an interrupted one resumes."""

import hashlib
import logging
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hushrec import __version__
from hushrec.container import pack, read_container, unpack
from hushrec.data.ratings import Ratings
from hushrec.errors import HushrecError
from hushrec.files import PathLike, check_writable, write_atomically
from hushrec.progress import quiet

log = logging.getLogger(__name__)

_FORMAT = "hushrec-checkpoint"
_FOLDER = ".checkpoints"


class Checkpoints:
    """A part is reused only by a run with the same inputs and options."""

    def __init__(self, out: PathLike | None, inputs: Iterable[object]) -> None:
        self._folder = None if out is None else Path(out) / _FOLDER
        self._run = hashlib.sha256(__version__.encode())
        if self._folder:
            check_writable(self._folder / "part")
            for given in inputs:
                self._add(given)
            if self._folder.exists():
                log.info("Resuming from the finished parts in %s.", self._folder)

    def _add(self, given: object) -> None:
        if isinstance(given, Ratings):
            self._add(given.scale)
            given = given.to_frame()
        if isinstance(given, pl.DataFrame):
            given = given.hash_rows().to_numpy() if given.width else None
        self._run.update(given.tobytes() if isinstance(given, np.ndarray) else repr(given).encode())

    def get(self, key: object, compute: Callable[[], Mapping[str, object]]) -> dict[str, Any]:
        digest = self._run.copy()
        digest.update(repr(key).encode())
        path = self._folder and self._folder / digest.hexdigest()[:24]
        if path:
            with suppress(HushrecError):
                return unpack(read_container(path), path, _FORMAT, 1, "")
        with quiet():
            result = dict(compute())
        if path:
            write_atomically(path, pack(_FORMAT, 1, result), private=True)
        return result

    def clear(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
