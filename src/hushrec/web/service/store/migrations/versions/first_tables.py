"""The first tables."""

import secrets

from alembic import op
from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    state = op.create_table(
        "state",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("revision", BigInteger, nullable=False),
        Column("keys_revision", BigInteger, nullable=False),
        Column("items_revision", BigInteger, nullable=False),
        Column("erasure_revision", BigInteger, nullable=False),
        Column("data_revision", BigInteger, nullable=False),
        Column("model", Integer),
        Column("secret", Text, nullable=False),
        Column("scale", JSON, nullable=False),
    )
    op.create_table(
        "ratings",
        Column("shopper", Text, primary_key=True),
        Column("item", Text, primary_key=True),
        Column("value", Double, nullable=False),
        Column("mechanism", Text),
        Column("time", Double),
        Column("revision", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "events",
        Column("shopper", Text, primary_key=True),
        Column("item", Text, primary_key=True),
        Column("value", Double, nullable=False),
        Column("revision", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "changes",
        Column("digest", Text, primary_key=True),
        Column("revision", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table("mechanisms", Column("name", Text, primary_key=True))
    op.create_table(
        "items",
        Column("item", Text, primary_key=True),
        Column("details", JSON(none_as_null=True)),
        Column("in_stock", Boolean),
        Column("revision", BigInteger, nullable=False, index=True),
    )
    op.create_table(
        "publications",
        Column("seller", Text, primary_key=True),
        Column("summary", JSON, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
    op.create_table(
        "keys",
        Column("id", Text, primary_key=True),
        Column("digest", Text, nullable=False),
        Column("role", Text, nullable=False),
        Column("name", Text, nullable=False),
        Column("created", Double, nullable=False),
        Column("revoked", Double),
    )
    op.create_table(
        "trainings",
        Column("id", Integer, primary_key=True),
        Column("status", Text, nullable=False),
        Column("forced", Boolean, nullable=False),
        Column("attempt", Integer, nullable=False),
        Column("time", Double, nullable=False),
        Column("revision", BigInteger, nullable=False),
        Column("report", JSON, nullable=False),
    )
    op.create_table(
        "model_pieces",
        Column("training", Integer, primary_key=True),
        Column("file", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("content", LargeBinary, nullable=False),
    )
    revisions = dict.fromkeys(("revision", "keys_revision", "items_revision", "erasure_revision", "data_revision"), 0)
    op.bulk_insert(state, [{"id": 1, **revisions, "secret": secrets.token_hex(32), "scale": [1, 5, 1]}])
