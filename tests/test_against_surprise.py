"""The same split of MovieLens 100K must give Surprise's error."""

import numpy as np
import pytest
import surprise
from helpers import hold_out, rmse

import hushrec
from hushrec import models
from hushrec.data import public

PAIRS = {
    "baseline": (models.Baseline(), surprise.BaselineOnly(verbose=False), 1e-5),
    "svd": (models.SVD(), surprise.SVD(random_state=0), 0.005),
    "svdpp": (models.SVDpp(), surprise.SVDpp(random_state=0, cache_ratings=True), 0.005),
    "nmf": (models.NMF(), surprise.NMF(random_state=0), 0.007),
}


@pytest.mark.parametrize("name", PAIRS)
def test_error_matches(public_data, name):
    ours, theirs, tolerance = PAIRS[name]
    train, test = hold_out(public.load_ratings("ml-100k"))
    frame = train.to_frame().select("user", "item", "rating").to_pandas()
    theirs.fit(surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset())
    errors = [theirs.predict(user, item).est - rating for user, item, rating, _ in test.to_frame().iter_rows()]
    assert rmse(hushrec.train(train, ours), test) == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=tolerance)
