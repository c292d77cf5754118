"""hushrec beside its peers, in one run. Name some comparisons to run only those."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import cornac
import implicit
import myfm
import numpy as np
import polars as pl
import surprise
from common import Row, best_time, hold_out, in_turns, rmse, run, show
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import hushrec
from hushrec.data import public
from hushrec.data.ratings import Ratings
from hushrec.data.writing import save_table
from hushrec.models.threads import thread_count

HUSHREC = Path(sys.executable).with_name("hushrec")
SURPRISE_SCRIPT = """
import sys, surprise
reader = surprise.Reader(line_format="user item rating", sep=",", skip_lines=1)
surprise.SVD().fit(surprise.Dataset.load_from_file(sys.argv[1], reader).build_full_trainset())
"""
COPY_SCRIPT = "import sys, polars; polars.read_csv(sys.argv[1], infer_schema=False).write_csv(sys.argv[2])"


def row(work: str, peer: str, ours: tuple[float, Any], theirs: tuple[float, Any], target: float) -> Row:
    times = {"ours, s": ours[0], "peer, s": theirs[0], "times faster": f"{theirs[0] / ours[0]:.3g}"}
    return {"work": work, "peer": peer, **times, "target": f"{target:.3g}", "our RMSE": ours[1], "peer RMSE": theirs[1]}


class Comparisons:
    def __init__(self, data: str, folder: Path) -> None:
        self.everything = public.load_ratings(data)
        self.train, self.test = hold_out(self.everything)
        self.frame = self.train.to_frame().select("user", "item", "rating")
        self.pairs = self.test.to_frame().select("user", "item")
        self.folder = folder
        self.scale = ("--scale", *self.train.scale.bounds)

    @cached_property
    def trainset(self) -> Any:
        reader = surprise.Reader(rating_scale=self.train.scale.bounds)
        return surprise.Dataset.load_from_df(self.frame.to_pandas(), reader).build_full_trainset()

    def ours(self, model: str, *, predicting: bool = False) -> tuple[float, float]:
        def fit() -> Any:
            return hushrec.train(self.train, model)

        return self._timed(fit, lambda fitted: fitted.predict(*self.pairs)["estimate"], predicting)

    def surprise(self, model: Any, *, predicting: bool = False) -> tuple[float, float]:
        trainset, pairs = self.trainset, self.pairs.rows()
        return self._timed(
            lambda: model.fit(trainset), lambda fitted: [fitted.predict(*pair).est for pair in pairs], predicting
        )

    def _timed(self, fit: Callable[[], Any], predict: Callable[[Any], Any], predicting: bool) -> tuple[float, float]:
        seconds, result = best_time(lambda: predict(fit()) if predicting else fit())
        return seconds, rmse(result if predicting else predict(result), self.test)

    def svd(self) -> Iterator[Row]:
        data = cornac.data.Dataset.from_uir(self.frame.rows())
        codes = [(data.uid_map.get(user, -1), data.iid_map.get(item, -1)) for user, item in self.pairs.rows()]
        settings = {"k": 100, "max_iter": 20, "learning_rate": 0.005, "lambda_reg": 0.02, "num_threads": thread_count()}
        theirs = self._timed(
            lambda: cornac.models.MF(**settings).fit(data),
            lambda fitted: [fitted.rate(*pair) if min(pair) >= 0 else data.global_mean for pair in codes],
            predicting=False,
        )
        ours = self.ours("svd")
        yield row("svd fit", "Cornac MF", ours, theirs, 3)
        yield row("svd fit", "Surprise", ours, self.surprise(surprise.SVD(random_state=0)), 30)

    def svdpp(self) -> Iterator[Row]:
        theirs = self.surprise(surprise.SVDpp(random_state=0, cache_ratings=True), predicting=True)
        yield row("svdpp fit and predict", "Surprise", self.ours("svdpp", predicting=True), theirs, 200)

    def nmf(self) -> Iterator[Row]:
        yield row("nmf fit", "Surprise", self.ours("nmf"), self.surprise(surprise.NMF(random_state=0)), 30)

    def knn(self) -> Iterator[Row]:
        theirs = self.surprise(surprise.KNNBasic(verbose=False), predicting=True)
        yield row("knn fit and predict", "Surprise", self.ours("knn", predicting=True), theirs, 50)

    def coclustering(self) -> Iterator[Row]:
        theirs = self.surprise(surprise.CoClustering(random_state=0))
        yield row("coclustering fit", "Surprise", self.ours("coclustering"), theirs, 30)

    def auto(self) -> Iterator[Row]:
        users, items = self.train.users.ids, self.train.items.ids

        def one_hot(ratings: Ratings) -> csr_matrix:
            columns = np.column_stack(
                [
                    ratings.users.codes_in(users) % (len(users) + 1),
                    len(users) + 1 + ratings.items.codes_in(items) % (len(items) + 1),
                ]
            )
            return csr_matrix(
                (np.ones(columns.size), columns.ravel(), 2 * np.arange(len(ratings) + 1)),
                (len(ratings), len(users) + len(items) + 2),
            )

        design, groups = one_hot(self.train), [len(users) + 1, len(items) + 1]
        theirs = self._timed(
            lambda: myfm.MyFMRegressor(rank=16).fit(design, self.train.values, n_iter=100, group_shapes=groups),
            lambda fitted: np.clip(fitted.predict(one_hot(self.test)), *self.train.scale.bounds),
            predicting=False,
        )
        yield row("auto fit, with its lists", "myFM, rank 16", self.ours("auto"), theirs, 10)

    def newcomer(self) -> Iterator[Row]:
        model, rated = hushrec.train(self.train), self.train.take(np.arange(5))
        frame = rated.to_frame()
        for work, given in (("ratings already read", rated), ("a data frame", frame)):
            yield {
                "work": f"auto, top 10 for a new shopper, from {work}",
                "ours, s": best_time(partial(model.recommend, rated=given), 200)[0],
            }

    def top(self) -> Iterator[Row]:
        model = hushrec.train(self.train, "svd")
        seen = csr_matrix((np.ones(len(self.train), np.float32), (self.train.users.codes, self.train.items.codes)))
        users, fastest = np.arange(seen.shape[0]), np.inf
        with threadpool_limits(1, "blas"):
            als = implicit.als.AlternatingLeastSquares(factors=100, iterations=3)
            als.fit(seen, show_progress=False)
        for blas_threads in (1, thread_count()):
            with threadpool_limits(blas_threads, "blas"):
                fastest = min(fastest, best_time(lambda: als.recommend(users, seen, N=10))[0])
        yield row("top 10 for all users", "implicit", (best_time(model.recommend)[0], None), (fastest, None), 2)

    def process(self) -> Iterator[Row]:
        file = self.folder / "train.csv"
        self.frame.write_csv(file)
        line = (HUSHREC, "train", file, *self.scale, "--model", "svd", "--out", self.folder / "model")
        ours, theirs = in_turns(lambda: run(*line), lambda: run(sys.executable, "-c", SURPRISE_SCRIPT, file))
        yield row("train command, svd", "Surprise script", ours, theirs, 5)
        first = best_time(lambda: run("env", f"NUMBA_CACHE_DIR={self.folder / 'cache'}", *line), repeats=1)
        yield row("the same, first compile included", "Surprise script", first, theirs, 1)
        ours, theirs = in_turns(lambda: run(HUSHREC, "--help"), lambda: run(sys.executable, "-c", "import numpy"))
        yield row("hushrec --help", "import numpy", ours, theirs, 1 / 3)

    def perturb(self) -> Iterator[Row]:
        file, out = self.folder / "all.csv", self.folder / "out.csv"
        self.everything.to_frame().write_csv(file)
        ledgers = (self.folder / f"ledger-{number}" for number in range(100))
        scale = self.train.scale

        def copy() -> None:
            save_table(hushrec.read_ratings(file, scale).to_frame(), out)

        ours = best_time(lambda: hushrec.perturb(file, 1, out=out, ledger=next(ledgers), scale=scale))
        yield row("perturb", "read and write the ratings", (ours[0], None), best_time(copy), 1 / 3)
        ours = best_time(
            lambda: run(HUSHREC, "perturb", file, *self.scale, "--epsilon", 1, "--out", out, "--ledger", next(ledgers))
        )
        yield row(
            "perturb command",
            "Polars script that copies the file",
            ours,
            best_time(lambda: run(sys.executable, "-c", COPY_SCRIPT, file, out)),
            1 / 3,
        )

    def export(self) -> Iterator[Row]:
        """The ratings dressed as a Judge.me export, with generated addresses and 200 bytes of text in each row."""
        clean, export, catalog = (self.folder / f"{name}.csv" for name in ("clean", "export", "catalog"))
        ratings = self.everything.to_frame()
        ratings.select("user", "item", "rating").write_csv(clean)
        ratings.select("item").unique().write_csv(catalog)
        ratings.sample(fraction=1, shuffle=True, seed=0).select(
            title=pl.lit("A generated title"),
            body=pl.lit('Generated text, with "quotes", an accent (é) and\na line break. ' * 3),
            rating="rating",
            review_date=pl.lit("2024-03-15 10:00:00 UTC"),
            curated=pl.lit("ok"),
            reviewer_name=pl.format("Customer {}", "user"),
            reviewer_email=pl.format("Customer{}@example.com", "user"),
            product_id=pl.format("700000000{}", "item"),
            product_handle="item",
            ip_address=pl.lit("192.0.2.1"),
        ).write_csv(export, line_terminator="\r\n")
        sellers = (f"seller-{number}" for number in range(100))

        def library(file: Path) -> None:
            hushrec.publish(file, next(sellers), catalog=catalog, scale=self.train.scale)

        def command(file: Path) -> None:
            seller = next(sellers)
            run(
                HUSHREC,
                "publish",
                file,
                *self.scale,
                "--seller",
                seller,
                "--catalog",
                catalog,
                "--out",
                self.folder / seller,
            )

        for work, publish in (("publish from a shop's export", library), ("the same, by command", command)):
            yield row(
                work, "a clean file", best_time(partial(publish, export)), best_time(partial(publish, clean)), 1 / 3
            )


def main() -> None:
    names = ["svd", "svdpp", "nmf", "knn", "coclustering", "auto", "newcomer", "top", "process", "perturb", "export"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comparisons", nargs="*", default=names, help=", ".join(names))
    parser.add_argument("--data", default="ml-1m", choices=public.DATA_SETS)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HUSHREC_HOME"] = folder
        comparisons = Comparisons(arguments.data, Path(folder))
        show([result for name in arguments.comparisons for result in getattr(comparisons, name)()])


if __name__ == "__main__":
    main()
