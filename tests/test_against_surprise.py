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
    "coclustering": (models.CoClustering(), surprise.CoClustering(random_state=0), 0.015),
    **{
        f"{ours.__name__} by {by}, {similarity}": (
            ours(by=by, similarity=similarity),
            theirs(sim_options={"name": similarity, "user_based": by == "user"}, verbose=False),
            0.001,
        )
        for ours, theirs in ((models.KNN, surprise.KNNBasic), (models.KNNZScore, surprise.KNNWithZScore))
        for by in ("user", "item")
        for similarity in ("msd", "cosine", "pearson")
    },
}


@pytest.mark.parametrize("name", PAIRS)
def test_error_matches(public_data, name):
    ours, theirs, tolerance = PAIRS[name]
    train, test = hold_out(public.load_ratings("ml-100k"))
    frame = train.to_frame().select("user", "item", "rating").to_pandas()
    theirs.fit(surprise.Dataset.load_from_df(frame, surprise.Reader()).build_full_trainset())
    errors = [theirs.predict(user, item).est - rating for user, item, rating, _ in test.to_frame().iter_rows()]
    assert rmse(hushrec.train(train, ours), test) == pytest.approx(np.sqrt(np.mean(np.square(errors))), abs=tolerance)
