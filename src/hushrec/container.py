"""The binary file that models and ledgers share: safetensors arrays under a JSON header. Loading runs no code."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from pydantic_core import from_json, to_json

from hushrec.arrays import Array
from hushrec.errors import HushrecError
from hushrec.files import PathLike, explain_os_error
from hushrec.settings import check_format

_JSON = ".json"


def pack(name: str, version: int, parts: Mapping[str, object]) -> bytes:
    """Arrays are stored as they are and other parts as JSON."""
    arrays = {
        key if isinstance(part, np.ndarray) else key + _JSON: (
            np.asarray(part, order="C") if isinstance(part, np.ndarray) else np.frombuffer(to_json(part), np.uint8)
        )
        for key, part in parts.items()
    }
    header = {"format": name, "version": version, "checksum": _checksum(arrays)}
    return safetensors.numpy.save(arrays, {"hushrec": json.dumps(header)})


def unpack(content: bytes, where: PathLike, name: str, version: int, remedy: str) -> dict[str, Any]:
    try:
        arrays = safetensors.numpy.load(content)
        header = json.loads(
            json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["hushrec"]
        )
        check_format(header, name, version, where)
        if header["checksum"] == _checksum(arrays):
            return {
                key.removesuffix(_JSON): from_json(array.tobytes()) if key.endswith(_JSON) else array
                for key, array in arrays.items()
            }
    except (safetensors.SafetensorError, KeyError, TypeError, json.JSONDecodeError):
        pass
    raise HushrecError(f"{where} is cut off, damaged or not a {name.replace('-', ' ')}. {remedy}")


def read_container(path: PathLike) -> bytes:
    with explain_os_error("read", path):
        return Path(path).read_bytes()


def _checksum(arrays: Mapping[str, Array]) -> int:
    """Kernels trust their indices, and a ledger must be right, so a flipped bit must not get past loading."""
    checksum = 0
    for key, array in sorted(arrays.items()):
        checksum = zlib.crc32(f"{key}{array.dtype}{array.shape}".encode(), checksum)
        checksum = zlib.crc32(array.reshape(-1).data, checksum)
    return checksum
