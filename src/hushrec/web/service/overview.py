"""What the operator sees. None of it is about one shopper."""

import base64
import threading
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import jinja2

from hushrec.privacy.mechanisms import mechanism_named
from hushrec.web.service.store import feedback, publications, trainings
from hushrec.web.service.store.database import Database

_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("hushrec.web.service"), autoescape=True)
_DRAWING = threading.Lock()
_PLOTS = {
    "rmse": ("Rating error, lower is better", "RMSE", "mean rating"),
    "ndcg": ("List quality, higher is better", "nDCG@10", "bestsellers"),
}


def describe_training(training: Any) -> dict[str, Any]:
    report = {name: value for name, value in training.report.items() if name not in ("sellers", "no_data")}
    time = datetime.fromtimestamp(training.time, UTC).isoformat(timespec="seconds")
    return {"number": training.id, "status": training.status, "time": time, **report}


def overview(database: Database) -> dict[str, Any]:
    state = database.state()
    current = trainings.find(database, state.model or 0)
    weights = {seller["seller"].casefold(): seller for seller in current.report["sellers"]} if current else {}
    sellers = [
        summary | {name: weights.get(summary["seller"].casefold(), {}).get(name) for name in ("weight", "why")}
        for summary in publications.summaries(database)
    ]
    return {
        "model": state.model,
        "erasure_pending": bool(current and current.revision < state.erasure_revision),
        "data": feedback.counts(database),
        "sellers": sellers,
        "trainings": [describe_training(training) for training in trainings.history(database)],
    }


def overview_html(status: dict[str, Any]) -> str:
    epsilons = Counter[float]()
    for name, count in status["data"]["reports"].items():
        epsilons[mechanism_named(name).epsilon] += count
    modes = Counter(seller["privacy"]["mode"] for seller in status["sellers"])
    plots = {_PLOTS[metric][0]: plot for metric in _PLOTS if (plot := _plot(status["trainings"][::-1], metric))}
    return _TEMPLATES.get_template("overview.html").render(**status, epsilons=epsilons, modes=modes, plots=plots)


def _plot(history: list[dict[str, Any]], metric: str) -> str | None:
    from hushrec.evaluation import plots

    if not (checked := [training for training in history if metric in training]):
        return None
    title, label, rival = _PLOTS[metric]
    series = {name: [row.get(key) for row in checked] for name, key in (("model", metric), (rival, f"simple_{metric}"))}
    with _DRAWING:
        svg = plots.lines(title, "Training", label, [row["number"] for row in checked], series)
    return base64.b64encode(svg.encode()).decode()
