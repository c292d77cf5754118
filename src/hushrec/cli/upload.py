from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hushrec
from hushrec.cli import options
from hushrec.files import parquet_files


def run(
    key: Annotated[str, Option("--key", metavar="KEY", envvar="HUSHREC_KEY", help="From hushrec keys create.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILES]...", help="Ratings, reports, publications, or folders of them."),
    ] = None,
    url: Annotated[str, Option("--url", metavar="URL", envvar="HUSHREC_URL")] = "http://127.0.0.1:8000",
    events: options.Events = None,
    items: options.Items = None,
    retrain: Annotated[bool, Option("--retrain", help="Then train, and wait until the new model serves.")] = False,
    columns: options.Columns = None,
    event_columns: options.Columns = None,
    item_column: options.ItemColumn = None,
) -> None:
    """Load files into a running service, or send it a publication."""
    from hushrec.publication import is_publication

    published = [file for file in files or () if (not parquet_files(file) if file.is_dir() else is_publication(file))]
    hushrec.upload(
        [file for file in files or () if file not in published] or None,
        key=key,
        url=url,
        events=events,
        items=items,
        publications=published,
        retrain=retrain,
        columns=columns,
        event_columns=event_columns,
        item_column=item_column,
    )
