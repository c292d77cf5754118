"""What a file reveals, about whom, and what it does not hide, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from hushrec.data.ratings import RATINGS
from hushrec.data.reading import is_folder, read_table
from hushrec.data.scale import Scale
from hushrec.errors import quote
from hushrec.files import PathLike, is_container, is_ledger, read_start
from hushrec.privacy import ledger as ledgers
from hushrec.privacy.mechanisms import mechanism_named
from hushrec.privacy.reports import by_mechanism, read_ratings
from hushrec.publication import Exact, Ledgered, Private, Publication, is_publication, read_publication


def inspect(path: PathLike) -> str:
    """Describe a publication, reports, a model or a ledger."""
    if is_folder(path):
        return "\n".join(_table(path))
    start = read_start(path)
    if is_container(start):
        lines = _ledger(path) if is_ledger(start) else _model(path)
    elif is_publication(path):
        lines = describe_publication(read_publication(path))
    else:
        lines = _table(path)
    return "\n".join(lines)


def describe_publication(publication: Publication) -> Iterator[str]:
    privacy, items = publication.privacy, publication.items
    seller, scale = quote(publication.seller, 100), Scale.of(publication.scale)
    yield f"A publication from the seller {seller}: {len(items):,} items, rated {scale}."
    yield "It holds figures per item. It names no customer, and has no review text and no dates."
    if publication.picks is not None:
        yield f"From orders, it also tells how many customers chose each of {len(publication.picks):,} items."
    if isinstance(privacy, Private):
        yield (
            f"Protection: differential privacy for each customer, with epsilon {privacy.epsilon:g} and delta "
            f"{privacy.delta:g}. With or without any one customer and all their ratings, the chance of any outcome "
            f"changes by a factor of at most {_factor(privacy.epsilon)}, give or take delta."
        )
        undrawn = items["weight"].has_nulls()
        deviation = math.sqrt(items["variance"].to_numpy().max(initial=0))
        yield (
            f"Noise: a standard deviation of up to {deviation:.2f} on each figure, where one customer adds at most 1. "
            + (
                "It is yet to be drawn."
                if undrawn
                else f"{len(publication.clear_of_noise()):,} items stand clear of it."
            )
        )
        yield (
            "Not hidden: the seller's rough volume, which of its items are well rated, and reviews shown elsewhere. "
            "A person who buys from several sellers, or under several addresses, is exposed once for each."
        )
    elif isinstance(privacy, Exact):
        yield (
            f"Protection: no formal guarantee. The figures are exact ({privacy.ranking}), with a minimum count of "
            f"{privacy.min_count}: none rests on fewer people, or changes until that many more have rated."
        )
        if single := (items["count"] == 1).sum():
            yield f"Exposed: {single:,} of the figures rest on one person, and so equal that person's rating."
        if publication.pairs is not None:
            yield f"It also says, for {len(publication.pairs):,} pairs of items, how many customers they share."
        yield "Not hidden: unanimous ratings, differences between figures, and what raters can work out together."
    else:
        yield "Protection: none is added, as the seller already shows these figures in public."
        yield "Not hidden: every figure is exact, and one with a count of 1 is one person's rating."
    if isinstance(privacy, Ledgered) and privacy.ledger:
        yield f"This is release {privacy.release} of the ledger {privacy.ledger}."
        yield "The promise covers all the releases of one ledger together."
        if not privacy.earlier_releases_covered:
            yield "That ledger was started afresh: releases made before it are not covered."


def _factor(epsilon: float) -> str:
    return f"{math.exp(epsilon):.3g}" if epsilon < 700 else "infinity"


def _table(path: PathLike) -> Iterator[str]:
    table = read_table(path, RATINGS)
    if not table.filled("mechanism"):
        yield f"A table of {len(table):,} true ratings. Nothing is hidden: it shows who rated what, and how."
        yield "Keep it private. Sellers share it through publish, and shoppers through perturb."
        return
    reports = read_ratings(path)
    yield f"Locally private reports: {reports}."
    spent = np.zeros(len(reports.users.ids))
    for mechanism, rows in by_mechanism(reports):
        spent += mechanism.epsilon * np.bincount(reports.users.codes[rows], minlength=len(spent))
        yield (
            f"{len(rows):,} have epsilon {mechanism.epsilon:g} ({mechanism.name}): no report is more than "
            f"{_factor(mechanism.epsilon)} times as likely from one rating as from another."
        )
    if clear := reports.clear.sum():
        yield f"Exposed: {clear:,} rows are true ratings without noise."
    yield "Protection: the value of each single rating, from anyone who sees this file."
    yield (
        "Not hidden: the user ids, and who rated which item. Epsilon adds up over a shopper's ratings, so general "
        f"taste shows: the typical shopper has spent {np.median(spent):g} in all, and the most active {spent.max():g}."
    )


def _model(path: PathLike) -> Iterator[str]:
    from hushrec.market.model_file import load_state

    state = load_state(path)
    summary = state.summary
    settings = ", ".join(
        f"{name}={value}" for name, value in {**summary.settings, "seed": summary.seed}.items() if value is not None
    )
    yield f"A model: {summary.model} ({settings})."
    yield f"It knows {len(state.users):,} users and {len(state.items):,} items."
    yield f"It learned from {summary.ratings:,} ratings on the scale {state.scale}."
    if summary.events:
        yield f"It also learned from purchases and clicks, for {summary.events:,} pairs of user and item."
    for name, count in summary.reports.items():
        yield f"It also learned from {count:,} reports at epsilon {mechanism_named(name).epsilon:g}."
    if summary.sellers:
        yield f"Sellers ({len(summary.sellers):,}):"
        yield from (f"  {seller}" for seller in summary.sellers)
    yield (
        "Personal data: the marketplace's user ids, which items each user picked, and numbers from which their "
        "ratings can be estimated. It has nothing about a seller's customers beyond the publications."
    )
    yield "Protection: none. Keep this file as secret as the ratings themselves."


def _ledger(path: PathLike) -> Iterator[str]:
    ledger = ledgers.read_ledger(path)
    records = ledger.records
    yield f"The ledger {ledger.id}, at release {ledger.release}."
    yield "It fixes: " + "; ".join(f"{name} {value}" for name, value in ledger.terms.items()) + "."
    if ledger.terms["mode"] == "reports":
        yield f"It holds {len(records['reports']):,} reports as they were sent, with user and item ids."
        yield "It has no true rating. Not hidden: who rated which item."
    else:
        customers = len(np.unique([*records.get("customers", ()), *records.get("picks.customers", ())]))
        yield f"It holds the figures released so far, and keyed hashes of the {customers:,} customers counted."
        if "epsilon" in records:
            yield f"Each was counted once, with epsilon at most {records['epsilon']:g}."
            yield f"The last full release was on {records['last_release']}."
        yield (
            "Not hidden: the key is in the file, so whoever has it can test whether a person is a customer"
            + (", and which items they rated." if ledger.terms["mode"] == "exact" else ".")
        )
    yield "Back it up and never send it. Without it, the next run would spend the same people's privacy again."
