"""Prometheus metrics. Labels are routes and statuses, never ids."""

import os
from collections.abc import Iterator
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, generate_latest, multiprocess
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from hushrec.web.service.store import trainings
from hushrec.web.service.store.database import Database

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5)
_REQUESTS = Histogram("hushrec_request_seconds", "Time to answer", ["route", "status"], buckets=_BUCKETS, registry=None)


@cache
def timer(route: str, status: int) -> Histogram:
    return _REQUESTS.labels(route, status)


class _ModelFigures(Collector):
    def __init__(self, database: Database) -> None:
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        state = self._database.state()
        yield GaugeMetricFamily("hushrec_model", "The number of the current model, or 0", state.model or 0)
        failed = sum(job.status in ("failed", "rejected") for job in trainings.history(self._database, 5))
        yield GaugeMetricFamily("hushrec_trainings_failed", "Failed or rejected, of the last five", failed)
        if current := trainings.find(self._database, state.model or 0):
            yield GaugeMetricFamily("hushrec_model_trained_timestamp_seconds", "When it was trained", current.time)
            yield GaugeMetricFamily(
                "hushrec_rows_since_training", "Rows written since", state.revision - current.revision
            )
            for metric in ("rmse", "ndcg"):
                if metric in current.report:
                    yield GaugeMetricFamily(f"hushrec_model_{metric}", "On held-out rows", current.report[metric])


def exposition(database: Database) -> bytes:
    registry = CollectorRegistry()
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_REQUESTS)
    registry.register(_ModelFigures(database))
    return generate_latest(registry)
