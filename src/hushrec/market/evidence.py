"""Publications as evidence about items: weighed by their counts, their noise and their agreement with the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushrec.arrays import Array, Codes, Doubles
from hushrec.data.ids import Ids
from hushrec.data.scale import Scale
from hushrec.market.pairs import pooled_pairs
from hushrec.market.state import SellerSummary
from hushrec.models.baseline import Baseline
from hushrec.models.protocol import SellerEvidence, TrainingSet
from hushrec.models.rows import PerRow, Rows
from hushrec.publication import TYPICAL_WEIGHT, Private, Publication

MOST_PULL = 0.75
"""How far one seller can move an item's pooled offset. Like all figures here, on the range 1 to 5."""
MOST_COUNT = 50
_ITEM_VARIANCE = 0.2
_LEAST_VARIANCE = 0.03
"""A seller's customers are not the marketplace's, so no count makes its figure surer than this."""
_LEVEL_VARIANCE = 0.1
_AGREEMENT_GUESS, _AGREEMENT_VARIANCE = 0.9, 0.15
_UNSTATED_COUNT = 3
_CENTRING_KEEPS = 0.8
"""Centring each customer on their own mean takes away some of what their items share."""
_LEAST_STRETCHED = 0.8
"""Figures that vary less than the truth are stretched, but not those that barely agree."""
_OUTLIER = 2.5
_ROUNDS = 2


@dataclass(frozen=True)
class _Claims:
    """What one seller says: for each item, how far above the usual it is rated, with what variance, by how many."""

    items: Codes
    offsets: Doubles
    variances: Doubles
    counts: Doubles


@dataclass(frozen=True)
class _Judged:
    agreement: float
    offsets: Doubles
    precisions: Doubles
    checked: float
    """The share of the agreement that rests on data, and not on the guess."""


def weigh_publications(
    publications: Sequence[Publication], items: Ids, own: TrainingSet
) -> tuple[SellerEvidence, list[SellerSummary]]:
    if not publications:
        return SellerEvidence.none(len(items)), []
    mean, variance = (own.mean, max(own.variance, 0.1)) if own.by_user.size else (3.7, 1.0)
    shares = _popularity_shares(publications, items, own)
    claims = [_claims(publication, items, mean, variance, shares) for publication in publications]
    own_sums, own_precisions = _own_evidence(own, variance)

    # First against the marketplace's own ratings alone, so that liars cannot vouch for each other.
    judged = [_Judged(0, claim.offsets, 0 * claim.offsets, 0) for claim in claims]
    sums, precisions = np.zeros((2, len(items)))
    for _ in range(_ROUNDS):
        judged = [
            _judge(
                claim,
                own_sums[claim.items] + sums[claim.items] - last.precisions * last.offsets,
                own_precisions[claim.items] + precisions[claim.items] - last.precisions,
            )
            for claim, last in zip(claims, judged, strict=True)
        ]
        sums = _add_up(claims, [one.precisions * one.offsets for one in judged], len(items))
        precisions = _add_up(claims, [one.precisions for one in judged], len(items))

    total = precisions + 1 / _ITEM_VARIANCE
    pulls = [
        np.clip(one.precisions * one.offsets / total[claim.items], -MOST_PULL, MOST_PULL)
        for claim, one in zip(claims, judged, strict=True)
    ]
    counts = [
        one.checked * one.agreement**2 * claim.counts / (1 + claim.counts / MOST_COUNT)
        for claim, one in zip(claims, judged, strict=True)
    ]
    pairs, paired, pair_weights = pooled_pairs(publications, items, own.history)
    offsets = _add_up(claims, pulls, len(items)) * total / np.maximum(precisions, 1e-9)
    told = _add_up(claims, counts, len(items)) + _pooled_picks(publications, items, own)
    evidence = SellerEvidence(offsets, precisions, told, pairs, paired)
    summaries = [
        SellerSummary(
            seller=publication.seller,
            mode=publication.privacy.mode,
            items=len(claim.items),
            weight=round(one.agreement**2, 3),
            why=_why(one, variance),
            pairs_weight=pair_weight,
        )
        for publication, claim, one, pair_weight in zip(publications, claims, judged, pair_weights, strict=True)
    ]
    return evidence, summaries


def _add_up(claims: Sequence[_Claims], values: Sequence[Array], n_items: int) -> Doubles:
    return np.bincount(np.concatenate([claim.items for claim in claims]), np.concatenate(values), n_items).astype(float)


def _pooled_picks(publications: Sequence[Publication], items: Ids, own: TrainingSet) -> Doubles:
    """Sellers' counts of buyers. Each is trusted as far as its bestsellers are popular at the marketplace too."""
    pooled, popular = np.zeros(len(items)), np.log1p(own.history.column_counts)
    popular = (popular - popular.mean()) / max(popular.std(), 1e-9)
    for publication in publications:
        if publication.picks is not None:
            customers = publication.customer_counts()
            codes, counts = items.find(customers["item"].to_list()), customers["count"].to_numpy()
            counts = counts / (1 + counts / MOST_COUNT)
            pooled[codes] += np.clip(counts @ popular[codes] / (counts.sum() + 1), 0, 1) * counts
    return pooled


def _popularity_shares(publications: Sequence[Publication], items: Ids, own: TrainingSet) -> Doubles:
    """Roughly how many people rate each item. A private weight alone is too noisy to divide by."""
    told, noise = np.zeros((2, len(items)))
    for publication in publications:
        if isinstance(publication.privacy, Private):
            codes = items.find(publication.items["item"].to_list())
            weights, variances = (publication.items[name].to_numpy()[codes >= 0] for name in ("weight", "variance"))
            told[codes[codes >= 0]] += np.minimum(weights, MOST_COUNT + 3 * np.sqrt(variances))
            noise[codes[codes >= 0]] += variances
    picked = own.history.column_counts + 0.5
    expected = picked * max(told.sum(), 1e-9) / picked.sum()
    doubt = expected**2 * (1 / picked + 0.1)
    return np.asarray(np.maximum(expected + doubt / (doubt + noise) * (told - expected), 0.1 * expected))


def _claims(publication: Publication, items: Ids, mean: float, variance: float, shares: Doubles) -> _Claims:
    codes = items.find(publication.items["item"].to_list())
    figures, codes = publication.items.filter(codes >= 0), codes[codes >= 0]
    if not isinstance(publication.privacy, Private):
        counts = figures["count"].fill_null(_UNSTATED_COUNT).to_numpy().astype(float)
        offsets = Scale.of(publication.scale).to_standard(figures["rating"].to_numpy()) - mean
        return _Claims(codes, offsets, variance / counts + _LEAST_VARIANCE, counts)
    noisy, sums, noise = (figures[name].to_numpy() for name in ("weight", "sum", "variance"))
    share = shares[codes]
    expected = share * max(noisy @ share, 0) / max(share @ share, 1e-30)
    spread = max(np.sum((noisy - expected) ** 2 - noise) / max(np.sum(expected**2), 1e-9), 0)
    doubt = TYPICAL_WEIGHT * expected + spread * expected**2
    weights = np.maximum(expected + doubt / (doubt + noise) * (noisy - expected), 1e-6)
    weights = np.maximum(weights, noisy - 3 * np.sqrt(noise))
    unit = publication.standard_unit / _CENTRING_KEEPS
    variances = (unit**2 * noise + TYPICAL_WEIGHT * variance * weights) / weights**2
    return _Claims(codes, unit * sums / weights, variances + _LEAST_VARIANCE, weights / TYPICAL_WEIGHT)


def _own_evidence(own: TrainingSet, variance: float) -> tuple[Doubles, Doubles]:
    """Per item, the marketplace's own ratings times their precisions, and those precisions, summed."""
    if not own.by_user.size:
        return np.zeros(own.n_items), np.zeros(own.n_items)

    def add_up(block: Rows, usual: Array) -> Array:
        return np.bincount(block.columns, block.values - np.repeat(usual, block.counts), block.width)

    offsets = own.by_user.total(add_up, PerRow(own.mean + Baseline().fit(own, 0).user_bias))
    noise = max(variance - _ITEM_VARIANCE, variance / 2)
    return offsets / noise, (own.reliability.column_sums() if own.reliability else own.item_counts) / noise


def _judge(claims: _Claims, sums: Doubles, precisions: Doubles) -> _Judged:
    """Regress a seller's figures on what everyone else knows: offset = level + agreement * theirs + noise."""
    doubts = 1 / (np.maximum(precisions, 0) + 1 / _ITEM_VARIANCE)
    theirs = sums * doubts
    design = np.column_stack([np.ones(len(theirs)), theirs])
    guess_precision = np.diag([1 / _LEVEL_VARIANCE, 1 / _AGREEMENT_VARIANCE])
    excess = 0.0
    for _ in range(3):
        weights = 1 / (claims.variances + doubts + excess)
        uncertainty = np.linalg.inv((design.T * weights) @ design + guess_precision)
        level, slope = uncertainty @ ((design.T * weights) @ claims.offsets + guess_precision @ (0, _AGREEMENT_GUESS))
        misses = claims.offsets - level - slope * theirs
        # How much noisier the figures are than their counts say.
        excess = max(weights**2 @ (misses**2 - claims.variances - doubts) / (weights @ weights + 100), 0)
    agreement, variances = float(np.clip(slope, 0, 1)), claims.variances + excess
    stretch = max(agreement, _LEAST_STRETCHED)
    reach = _OUTLIER * np.sqrt(variances / stretch**2 + doubts)
    offsets = np.clip((claims.offsets - level) / stretch, theirs - reach, theirs + reach)
    return _Judged(agreement, offsets, agreement**2 / variances, 1 - uncertainty[1, 1] / _AGREEMENT_VARIANCE)


def _why(seller: _Judged, variance: float) -> str:
    if not len(seller.offsets):
        return "none of its items is known here"
    if seller.checked < 0.5:
        verdict = "too little to check it against"
    elif seller.agreement < 0.3:
        verdict = "it disagrees with the other ratings"
    else:
        verdict = f"it {'agrees' if seller.agreement > 0.7 else 'partly agrees'} with the other ratings"
    return f"{verdict}; after its counts and noise, it is worth about {variance * seller.precisions.sum():,.0f} ratings"
