"""Reports for models that can only take ratings."""

import numpy as np

from hushrec.arrays import Doubles
from hushrec.data.ratings import Ratings
from hushrec.privacy.reports import by_mechanism

_ROUNDS = 50


def expected_ratings(ratings: Ratings) -> Doubles:
    """Replace each report by the rating to expect behind it, on the range 1 to 5.

    A raw report is so noisy at a small epsilon that a model fitted to it does worse than the mean. How common each
    level is gets estimated from the reports themselves, by expectation-maximisation.
    """
    values = ratings.scale.to_standard(ratings.values)
    for mechanism, rows in by_mechanism(ratings):
        chances, columns = mechanism.table.chances, mechanism.columns_of(ratings.values[rows])
        seen = np.bincount(columns, minlength=chances.shape[1])
        shares = np.ones(len(chances))
        for _ in range(_ROUNDS):
            posterior = shares[:, None] * chances / (shares @ chances)
            shares = posterior @ seen + 1
        values[rows] = (np.linspace(1, 5, len(chances)) @ posterior)[columns]
    return values
