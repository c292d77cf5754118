"""What an answer rests on, so that a fallback is never silent."""

from enum import IntEnum

import polars as pl

from hushrec.arrays import Array


class Basis(IntEnum):
    """The first four are numbered by the USES_USER and USES_ITEM bits of a model's estimate."""

    MEAN = 0
    USER = 1
    ITEM = 2
    PERSONAL = 3
    SELLERS = 4
    POPULAR = 5
    SIMILAR = 6
    TOGETHER = 7
    CONTENT = 8


WORDS = [basis.name.lower() for basis in Basis]
_SERIES = pl.Series(WORDS)


def basis_words(codes: Array) -> pl.Series:
    return _SERIES.gather(codes)
