"""One publication per seller."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sql
from pydantic import TypeAdapter

from hushrec.market.gathering import supersedes
from hushrec.publication import Privacy, Publication, parse_publication
from hushrec.web.service.store.database import Database, Refusal, replace_if
from hushrec.web.service.store.schema import publications

_SUMMARY = sql.select(publications.c.summary).order_by(publications.c.seller)


def put(database: Database, publication: Publication, content: bytes) -> dict[str, Any]:
    seller = publication.seller.casefold()
    summary = {
        "seller": publication.seller,
        "items": len(publication.items),
        "privacy": publication.privacy.model_dump(exclude_none=True),
        "uploaded": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    with database.write(1, "data_revision") as write:
        earlier = write.connection.execute(_SUMMARY.where(publications.c.seller == seller)).scalar()
        if earlier and supersedes(TypeAdapter(Privacy).validate_python(earlier["privacy"]), publication.privacy):
            raise Refusal(409, "The service already has a later release from this ledger. Send the newest file.")
        write.insert(publications, [{"seller": seller, "summary": summary, "content": content}], replace_if)
    return summary


def withdraw(database: Database, seller: str) -> None:
    with database.write(1, "data_revision") as write:
        write.connection.execute(publications.delete().where(publications.c.seller == seller.casefold()))


def summaries(database: Database, seller: str | None = None) -> list[dict[str, Any]]:
    query = _SUMMARY if seller is None else _SUMMARY.where(publications.c.seller == seller.casefold())
    return [row.summary for row in database.read(query)]


def load(database: Database) -> Iterator[Publication]:
    with database.engine.connect() as connection:
        for row in connection.execute(publications.select().execution_options(yield_per=1)):
            yield parse_publication(row.content, row.seller)
