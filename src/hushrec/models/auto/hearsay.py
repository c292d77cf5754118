"""What sellers say of an item, as one more measurement of its bias."""

import numpy as np

from hushrec.arrays import Array, Floats, Mask
from hushrec.models.protocol import SellerEvidence

_LEAST_VARIANCE = 0.001
_LINE_RIDGE = 1000


class Hearsay:
    """figure = bias + a line in the item's log count + noise.

    The line absorbs what sellers' figures share and the bias does not, such as who tends to rate popular items.
    """

    def __init__(self, sellers: SellerEvidence, deviation: float, traits: Floats, rated: Mask) -> None:
        self._figures = sellers.offsets / deviation
        precisions = sellers.precisions * deviation**2
        self._precisions = (precisions / (1 + _LEAST_VARIANCE * precisions)).astype(np.float32)
        self._terms, self._rated = traits[:, :2].astype(np.float64), rated
        weighted = self._terms[rated].T * self._precisions[rated]
        self._fit = np.linalg.solve(weighted @ self._terms[rated] + _LINE_RIDGE * np.eye(2), weighted)
        self._line = np.zeros(2)

    def calibrate(self, biases: Floats) -> None:
        """From the current biases of the rated items."""
        self._line = self._fit @ (self._figures[self._rated] - biases)

    def measurements(self, items: Mask) -> tuple[Array, Floats]:
        """The bias that each item's figure points to, and with what precision."""
        return (self._figures - self._terms @ self._line)[items], self._precisions[items]
