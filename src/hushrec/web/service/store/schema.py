"""The tables as they are today. A change needs a migration."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, Integer, LargeBinary, MetaData, Table, Text

metadata = MetaData()

# One row. Every write raises `revision` by its number of rows, and so takes this row's lock first.
state = Table(
    "state",
    metadata,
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
# A row with a mechanism is a report.
ratings = Table(
    "ratings",
    metadata,
    Column("shopper", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("value", Double, nullable=False),
    Column("mechanism", Text),
    Column("time", Double),
    Column("revision", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
events = Table(
    "events",
    metadata,
    Column("shopper", Text, primary_key=True),
    Column("item", Text, primary_key=True),
    Column("value", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
# Shoppers whose rows are newer than some kept model. By keyed hash, so that an erased shopper's id is gone.
changes = Table(
    "changes",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("revision", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
mechanisms = Table("mechanisms", metadata, Column("name", Text, primary_key=True))
items = Table(
    "items",
    metadata,
    Column("item", Text, primary_key=True),
    Column("details", JSON(none_as_null=True)),
    Column("in_stock", Boolean),
    Column("revision", BigInteger, nullable=False, index=True),
)
publications = Table(
    "publications",
    metadata,
    Column("seller", Text, primary_key=True),
    Column("summary", JSON, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digest", Text, nullable=False),
    Column("role", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("created", Double, nullable=False),
    Column("revoked", Double),
)
trainings = Table(
    "trainings",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("status", Text, nullable=False),
    Column("forced", Boolean, nullable=False),
    Column("attempt", Integer, nullable=False),
    Column("time", Double, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("report", JSON, nullable=False),
)
# In pieces, as both databases limit a value to 1 GB.
model_pieces = Table(
    "model_pieces",
    metadata,
    Column("training", Integer, primary_key=True),
    Column("file", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("content", LargeBinary, nullable=False),
)
