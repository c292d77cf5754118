"""A report: a verdict, sections to read, and the same figures as data."""

from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import polars as pl

from hushrec import __version__
from hushrec.data.writing import save_table
from hushrec.files import PathLike, write_atomically


@dataclass(frozen=True)
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    table: pl.DataFrame | None = None
    plots: list[str] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class Report:
    title: str
    verdict: list[str]
    sections: list[Section] = field(repr=False)
    results: pl.DataFrame
    """A row per figure, with `model`, `metric` and `mean` among its columns."""

    def to_html(self) -> str:
        """One page that needs no other file and no network."""
        pages = jinja2.Environment(loader=jinja2.PackageLoader("hushrec.evaluation"), autoescape=True, trim_blocks=True)
        return pages.get_template("report.html").render(report=self, version=__version__)

    def save(self, folder: PathLike) -> None:
        save_table(self.results, Path(folder) / "results.csv")
        save_table(self.results, Path(folder) / "results.json")
        write_atomically(Path(folder) / "report.html", self.to_html().encode())
