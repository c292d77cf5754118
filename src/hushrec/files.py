"""Reading and writing whole files without losing any."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from hushrec.errors import HushrecError

PathLike = str | os.PathLike[str]
MEGABYTE = 1 << 20
LEDGER_FORMAT = "hushrec-ledger"


@contextmanager
def explain_os_error(
    action: str, path: PathLike, fix: str = "Check the path, its permissions and the free space."
) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HushrecError(f"Cannot {action} {path}: {error.strerror or error}. {fix}") from None


def read_limited(stream: BinaryIO, limit: int, name: PathLike, expected: int = 0) -> bytes:
    """Read a stream to its end, or refuse it once it passes `limit` bytes."""
    chunks: list[bytes] = []
    size = 0
    while chunk := stream.read(max(expected - size, 32 * MEGABYTE)):
        size += len(chunk)
        if size > limit:
            raise too_large(name, limit)
        chunks.append(chunk)
    return b"".join(chunks)


def read_bytes(path: PathLike, limit: int) -> bytes:
    with explain_os_error("read", path), Path(path).open("rb") as stream:
        if (size := os.fstat(stream.fileno()).st_size) > limit:
            raise too_large(path, limit)
        return read_limited(stream, limit, path, size)


def read_start(path: PathLike, size: int = 4096) -> bytes:
    with explain_os_error("read", path), Path(path).open("rb") as stream:
        return stream.read(size)


def parquet_files(folder: PathLike) -> list[Path]:
    # Writers keep unfinished parts under names that start with these.
    return [
        file
        for file in sorted(Path(folder).rglob("*.parquet"))
        if file.is_file() and not any(part[0] in "._" for part in file.relative_to(folder).parts)
    ]


def is_container(start: bytes) -> bool:
    return start[8:].startswith(b'{"__metadata__"')


def is_ledger(start: bytes) -> bool:
    return is_container(start) and LEDGER_FORMAT.encode() in start[:100]


def too_large(name: PathLike, limit: int) -> HushrecError:
    return HushrecError(f"{name} holds more than the limit of {limit // MEGABYTE:,} MB. Split it into smaller files.")


def check_writable(path: PathLike | None, *, ledger: bool = False) -> None:
    """Refuse, before any work, a place where no file can be written."""
    if path is None:
        return
    with explain_os_error("write", path):
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            raise HushrecError(f"{path} is a folder or a device. Name a file to write.")
        if not ledger and target.exists() and is_ledger(read_start(target)):
            raise HushrecError(f"{path} is a ledger, which must not be lost. Choose another name.")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise HushrecError(f"Cannot write {path}: {folder} is not a folder that you may write to.")


@contextmanager
def atomic_writer(path: PathLike, *, private: bool = False, ledger: bool = False) -> Iterator[BinaryIO]:
    """Replace `path` durably when the block ends well, and leave it untouched otherwise."""
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    with explain_os_error("write", path):
        check_writable(path, ledger=ledger)
        mode = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        _sync_folder(target.parent)


def write_atomically(path: PathLike, content: bytes, *, private: bool = False) -> None:
    with atomic_writer(path, private=private, ledger=is_ledger(content[:200])) as stream:
        stream.write(content)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def refuse_overwriting(out: PathLike | None, inputs: Iterable[object]) -> None:
    """Stop a run whose output would replace one of its own inputs."""
    paths = [source for source in inputs if isinstance(source, str | os.PathLike)]
    if out is not None and any(same_file(out, file) for path in paths for file in (path, *parquet_files(path))):
        raise HushrecError(f"--out {out} is also an input, and would be lost. Choose another name.")


def same_file(one: object, other: object) -> bool:
    both_paths = isinstance(one, str | os.PathLike) and isinstance(other, str | os.PathLike)
    return both_paths and Path(str(one)).resolve() == Path(str(other)).resolve()
