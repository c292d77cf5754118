"""The error of auto, beside peers and with each way of publishing. Name tables to run only those."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import surprise
from common import Row, folds_of, main, rmse_of

import hushrec
from hushrec.data import public
from hushrec.evaluation import plots
from hushrec.evaluation.parties import deal
from hushrec.privacy.mechanisms import choose_mechanism
from hushrec.privacy.reports import draw_reports
from hushrec.seller.simulation import simulate_exact, simulate_private

SCENARIOS = [("ml-100k", 4), ("ml-100k", 9), *(("ml-1m", sellers) for sellers in (4, 9, 19, 29))]
EPSILONS = (0.5, 1, 2, 3, 5)


def averaged(rows: list[Row]) -> Row:
    return {name: float(np.mean([row[name] for row in rows])) for name in rows[0]}


def clear() -> Iterator[Row]:
    for name in public.DATA_SETS:
        rows = []
        for train, test, _ in folds_of(name):
            auto = hushrec.train(train)
            low, high = auto.intervals(test.users, test.items)
            frame = train.to_frame().select("user", "item", "rating").to_pandas()
            peer = surprise.SVD(random_state=0).fit(
                surprise.Dataset.load_from_df(
                    frame, surprise.Reader(rating_scale=train.scale.bounds)
                ).build_full_trainset()
            )
            theirs = [peer.predict(*pair).est for pair in zip(test.users.text(), test.items.text(), strict=True)]
            rows.append(
                {
                    "auto": rmse_of(auto, test),
                    "baseline": rmse_of(hushrec.train(train, "baseline"), test),
                    "Surprise SVD": np.sqrt(np.mean((theirs - test.values) ** 2)),
                    "in the 90% interval": np.mean((low <= test.values) & (test.values <= high)),
                }
            )
        yield {"data": name, **averaged(rows)}


def small() -> Iterator[Row]:
    """auto's RMSE over baseline's. Whole users are drawn for one column, and single ratings for the other."""
    for name in ("ml-100k", "ml-1m", "movies-small", "goodbooks-10k", "jester5k", "xmarket-de", "xmarket-uk"):
        everything, errors = public.load_ratings(name), defaultdict(list)
        for seed in range(10):
            random = np.random.default_rng(seed)
            orders = {"by user": random.permutation(len(everything.users.ids))[everything.users.codes]}
            orders["scattered"] = random.permutation(len(everything))
            for size in (300, 3000):
                for kind, order in orders.items():
                    rows = np.sort(np.argsort(order, kind="stable")[: 2 * size])
                    held = random.random(len(rows)) < 0.5
                    train, test = everything.take(rows[~held]), everything.take(rows[held])
                    errors[f"{size} {kind}"].append(
                        [rmse_of(hushrec.train(train, model), test) for model in ("auto", "baseline")]
                    )
        yield {"data": name, **{key: np.divide(*np.mean(pairs, axis=0)) for key, pairs in errors.items()}}


def sellers() -> Iterator[Row]:
    for name, count in SCENARIOS:
        rows = []
        for train, test, random in folds_of(name):
            own, shares = deal(train, count, random)
            ways = {
                "none": [],
                "private": [
                    simulate_private(share, seller, train.items.ids, random) for seller, share in shares.items()
                ],
                "exact, minimum 5": [simulate_exact(share, seller, 5) for seller, share in shares.items()],
                "exact, minimum 1": [simulate_exact(share, seller, 1) for seller, share in shares.items()],
            }
            rows.append({way: rmse_of(hushrec.train(own, publications=files), test) for way, files in ways.items()})
        yield {"data": name, "sellers": count, **averaged(rows)}


def bad_sellers() -> Iterator[Row]:
    inverted = {"rating": 6 - pl.col("rating"), "count": 100 * pl.col("count")}
    for name, count in (SCENARIOS[1], SCENARIOS[-1]):
        rows = []
        for train, test, random in folds_of(name):
            own, shares = deal(train, count, random)
            honest = [simulate_exact(share, seller, 1) for seller, share in shares.items()]
            liars = random.choice(count, round(count / 5), replace=False)
            ways = {
                "none": [],
                "honest": honest,
                "a fifth invert": [
                    replace(file, items=file.items.with_columns(**inverted)) if number in liars else file
                    for number, file in enumerate(honest)
                ],
                "all random": [
                    replace(
                        file,
                        items=file.items.with_columns(
                            rating=random.uniform(1, 5, len(file.items)), count=random.integers(1, 100, len(file.items))
                        ),
                    )
                    for file in honest
                ],
                "all noise": [
                    simulate_private(share, seller, train.items.ids, random, 0.01) for seller, share in shares.items()
                ],
            }
            rows.append({way: rmse_of(hushrec.train(own, publications=files), test) for way, files in ways.items()})
        yield {"data": name, "sellers": count, **averaged(rows)}


def local() -> Iterator[Row]:
    """Also draws docs/epsilon.svg."""
    table = []
    for epsilon in (*EPSILONS, None):
        rows = []
        for train, test, random in folds_of("movies-small"):
            reports = draw_reports(train, choose_mechanism("auto", epsilon, train.scale), random) if epsilon else train
            model = hushrec.train(reports)
            rows.append(
                {
                    "at the marketplace": rmse_of(model, test),
                    "on the device": rmse_of(model, test, rated=train),
                    "always the mean": test.values.std(),
                }
            )
        table.append({"epsilon": str(epsilon or "no noise"), **averaged(rows)})
    series = pl.DataFrame(table).to_dict(as_series=False)
    plot = plots.lines("Error against local epsilon, movies-small", "Epsilon", "RMSE", series.pop("epsilon"), series)
    (Path(__file__).parents[1] / "docs" / "epsilon.svg").write_text(plot)
    yield from table


if __name__ == "__main__":
    main(__doc__, [clear, small, sellers, bad_sellers, local])
