"""nDCG@10 of auto beside tuned peers, and what each way of publishing adds. Name tables to run only those."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product

import implicit
import numpy as np
from common import Row, main, rmse_of
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import hushrec
from hushrec.arrays import Array
from hushrec.data import public
from hushrec.data.events import STRENGTH
from hushrec.data.ratings import Ratings
from hushrec.evaluation.folds import Fold
from hushrec.evaluation.metrics import LIST_LENGTH, Estimate, Tallies
from hushrec.evaluation.splits import make_folds
from hushrec.publication import Publication
from hushrec.seller.simulation import simulate_exact, simulate_private

DATA = ("ml-100k", "ml-1m", "xmarket-de", "xmarket-fr", "xmarket-uk")
YOUNG = ("de", "fr", "mx", "uk")
RIDGES = (3, 10, 30, 100, 300, 700, 1500, 3000)
FOLDS = 3
SEEDS = (0, 1, 2)
SMALL_SELLER = 200


def ndcg(tallies: Tallies) -> float:
    return float(Estimate.of(tallies["ndcg"]).mean)


def folds(ratings: Ratings, *, rated: bool = True, share: float = 1) -> Iterator[Fold]:
    for number, (train, test) in enumerate(make_folds(ratings, "random", 5, 0)[:FOLDS]):
        kept = np.random.default_rng(number).random(len(train)) < share
        yield Fold(ratings, np.full(len(ratings), rated), train & kept, test, 0)


def peers(fold: Fold) -> dict[str, float]:
    users, items = fold.everything.users, fold.everything.items
    shape = len(users.ids), len(items.ids)
    picked = csr_matrix((np.ones(fold.own.sum(), np.float32), (users.codes[fold.own], items.codes[fold.own])), shape)
    listed, gram = picked[fold.listed_users], (picked.T @ picked).toarray()

    def scored(scores: Array) -> float:
        scores = np.where(listed.toarray(), -np.inf, scores + 1e-9 * gram.diagonal())
        best = np.argpartition(-scores, LIST_LENGTH)[:, :LIST_LENGTH]
        best = np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1)), 1)
        return ndcg(fold.list_tallies(best, items.ids))

    def ease(ridge: float) -> float:
        inverse = np.linalg.inv(gram + np.float32(ridge) * np.eye(len(gram), dtype=np.float32))
        return scored(listed @ (np.eye(len(gram)) - inverse / inverse.diagonal()))

    with threadpool_limits(1, "blas"):
        als = implicit.als.AlternatingLeastSquares(factors=32, random_state=0)
        als.fit(picked, show_progress=False)
    return {
        "bestsellers": ndcg(fold.score_bestsellers()),
        "implicit ALS": scored(als.user_factors[fold.listed_users] @ als.item_factors.T),
        # Its ridge is chosen on the test fold itself, which flatters it.
        "EASE, tuned": max(map(ease, RIDGES)),
    }


def _beside_peers(rated: bool, fit: Callable[[Ratings], hushrec.Recommender]) -> Iterator[Row]:
    for name in DATA:
        ratings = public.load_ratings(name)
        rows = [
            peers(fold) | {"auto": ndcg(fold.score(fit(ratings.take(fold.own))))}
            for fold in folds(ratings, rated=rated)
        ]
        means = {key: np.mean([row[key] for row in rows]) for key in rows[0]}
        yield {"data": name, **means, "over EASE": f"{means['auto'] / means['EASE, tuned'] - 1:+.1%}"}


def from_ratings() -> Iterator[Row]:
    return _beside_peers(True, hushrec.train)


def from_events() -> Iterator[Row]:
    return _beside_peers(
        False, lambda own: hushrec.train(events=replace(own, values=np.ones(len(own)), scale=STRENGTH))
    )


def _ways(sellers: dict[str, Ratings], catalog: Ratings, random: np.random.Generator) -> dict[str, list[Publication]]:
    return {
        "private": [simulate_private(own, seller, catalog.items.ids, random) for seller, own in sellers.items()],
        "exact": [simulate_exact(own, seller, 5) for seller, own in sellers.items()],
        "exact with pairs": [simulate_exact(own, seller, 5, pairs=True) for seller, own in sellers.items()],
    }


def _small_sellers(markets: dict[str, Ratings], random: np.random.Generator) -> dict[str, Ratings]:
    """Five from each market, each with whole customers up to SMALL_SELLER reviews."""
    sellers = {}
    for market, ratings in markets.items():
        order = np.argsort(random.permutation(len(ratings.users.ids))[ratings.users.codes], kind="stable")
        for number in range(min(5, len(ratings) // SMALL_SELLER)):
            sellers[f"{market}-{number}"] = ratings.take(np.sort(order[number * SMALL_SELLER :][:SMALL_SELLER]))
    return sellers


def publishing() -> Iterator[Row]:
    """A young marketplace, with a quarter of its training ratings. The other markets are its sellers."""
    markets = {market: public.load_ratings(f"xmarket-{market}") for market in public.MARKETS}
    changes: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for market in YOUNG:
        others = {name: ratings for name, ratings in markets.items() if name != market}
        for number, (fold, seed) in enumerate(product(folds(markets[market], share=0.25), SEEDS)):
            random = np.random.default_rng(number)
            own, test = fold.everything.take(fold.own), fold.everything.take(fold.test)
            alone = hushrec.train(own, seed=seed)
            for kind, sellers in (
                ("6 whole markets", others),
                ("30 with 200 reviews each", _small_sellers(others, random)),
            ):
                for way, files in _ways(sellers, fold.everything, random).items():
                    model = hushrec.train(own, publications=files, seed=seed)
                    change = (
                        rmse_of(model, test) - rmse_of(alone, test),
                        ndcg(fold.score(model)) / ndcg(fold.score(alone)) - 1,
                    )
                    changes.setdefault((kind, way), []).append(change)
    for (kind, way), pairs in changes.items():
        error, lists = np.mean(pairs, axis=0)
        yield {"sellers": kind, "publishing": way, "change in RMSE": f"{error:+.4f}", "change in nDCG": f"{lists:+.1%}"}


if __name__ == "__main__":
    main(__doc__, [from_ratings, from_events, publishing])
