"""The options for reading ratings, reports and events, in a form that can travel to a cluster's workers."""

from dataclasses import dataclass

from hushrec.data.columns import ColumnsLike
from hushrec.data.events import read_events
from hushrec.data.ratings import Ratings
from hushrec.data.reading import Source
from hushrec.data.scale import Scale, ScaleLike
from hushrec.privacy.reports import read_ratings, scale_of_reports


@dataclass(frozen=True)
class Readers:
    scale: ScaleLike
    step: float | None
    columns: ColumnsLike
    event_columns: ColumnsLike

    @property
    def declared(self) -> Scale:
        return Scale.of(self.scale, self.step)

    def scale_in(self, source: Source) -> Scale | None:
        return scale_of_reports(source, self.columns)

    def ratings(self, source: Source, *, keep_times: bool = True) -> Ratings:
        return read_ratings(source, self.scale, step=self.step, columns=self.columns, keep_times=keep_times)

    def events(self, source: Source) -> Ratings:
        return read_events(source, columns=self.event_columns)
