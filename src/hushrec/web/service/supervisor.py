"""Each worker's background thread: it follows the current model, and starts the trainings that are due."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

from sqlalchemy.exc import SQLAlchemyError

from hushrec.web.service.live import Live
from hushrec.web.service.store import trainings
from hushrec.web.service.store.trainings import Status

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_RETRY_SECONDS = 600
_MOST_ATTEMPTS = 5


class Supervisor(threading.Thread):
    def __init__(self, live: Live, retrain_hours: float) -> None:
        super().__init__(daemon=True)
        self._live, self._database, self._interval = live, live.database, 3600 * retrain_hours
        self._stopping = threading.Event()
        self._child: subprocess.Popen[bytes] | None = None
        self._job = (0, 0)

    def run(self) -> None:
        told: set[type] = set()
        while not self._stopping.is_set():
            failures: set[type] = set()
            for step in (self._live.pulse.revive, self._tend_child, self._live.follow_model, self._schedule):
                try:
                    step()
                except Exception as error:
                    failures.add(type(error))
            for kind in failures - told:
                log.warning("The background thread failed with %s, and keeps trying.", kind.__name__)
            told = failures
            self._stopping.wait(_TICK_SECONDS)

    def stop(self) -> None:
        self._stopping.set()
        self.join(10)
        if self._child:
            self._child.kill()
            self._child.communicate()
            with suppress(SQLAlchemyError):  # its lease runs out anyway
                trainings.update(self._database, *self._job, Status.QUEUED)

    def _tend_child(self) -> None:
        if self._child is None:
            if job := trainings.claim(self._database):
                url = self._database.engine.url.render_as_string(hide_password=False)
                self._job = job
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-m", f"{__package__}.trainer", *map(str, job)],
                    stdin=subprocess.PIPE,  # it ends when this closes
                    env=os.environ | {"HUSHREC_DATABASE": url},
                    start_new_session=True,  # Ctrl+C is for the server, which then queues the training again
                )
        elif self._child.poll() is None:
            trainings.update(self._database, *self._job)
        else:
            # This changes nothing if it stored a result.
            again = self._child.returncode == trainings.TRY_AGAIN and self._job[1] < _MOST_ATTEMPTS
            trainings.update(self._database, *self._job, Status.QUEUED if again else Status.FAILED)
            self._child.communicate()
            self._child = None
            log.info("Training %s ended: %s.", self._job[0], trainings.find(self._database, self._job[0]).status)

    def _schedule(self) -> None:
        """Train on new data when the interval has passed, or sooner while the data is young and doubling."""
        if not self._interval:
            return
        revision, last = self._database.state().data_revision, next(iter(trainings.history(self._database, 1)), None)
        if last is None:
            due = revision > 0
        elif last.status in (Status.QUEUED, Status.RUNNING):
            due = False
        elif last.report.get("no_data"):
            due = revision > last.revision
        else:
            age = time.time() - last.time
            due = revision > last.revision and (age > self._interval or revision >= 2 * last.revision)
            due |= last.status == Status.FAILED and age > _RETRY_SECONDS
        if due:
            trainings.request(self._database, after=last.id if last else 0)
