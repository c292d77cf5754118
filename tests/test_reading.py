import gzip
import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from helpers import table, write
from hypothesis import given
from hypothesis import strategies as st

import hushrec
from hushrec import HushrecError, Scale
from hushrec.data import public, reading
from hushrec.data.catalog import read_catalog, read_pairs
from hushrec.data.ids import clean_id
from hushrec.data.writing import Format

ROWS = [("ann", "007", 4.5), ("ann", "café", 2.0), ("bob", "NA", 3.0)]
CLEAN = "user,item,rating\nann,007,4.5\nann,café,2\nbob,NA,3\n"
OBJECTS = [dict(zip(("user", "item", "rating"), row, strict=True)) for row in ROWS]
SPELLINGS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "  "),
    "colons": CLEAN.replace(",", "::"),
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": 'user, item, rating\n"ann", "007", 4.5\n"ann", "café", 2\n"bob", "NA", 3',
    "windows": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": CLEAN.replace("\n", "\r"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "latin-1": CLEAN.encode("latin-1"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "title": "Item ratings by user, 2024\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n"),
    "trailing separators": CLEAN.replace("5\n", "5,,,\n"),
    "other names": 'Stars,Note,Product ID,customerId\n4.5,"a ""b""\nc",007,ann\n2,12" wide,café,ann\n3,,NA,bob\n',
    "no header": CLEAN.split("\n", 1)[1],
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": "\n\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS, indent=1),
}


def rows_of(source, *scale, **options):
    return hushrec.read_ratings(source, *scale, **options).to_frame().select("user", "item", "rating").rows()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_clean_result(spelling):
    assert rows_of(write("r", SPELLINGS[spelling])) == ROWS


def test_frames_and_parquet():
    table(ROWS).write_parquet("r.parquet")
    categories = pd.DataFrame(OBJECTS).astype({"item": "category"})
    for source in ("r.parquet", table(ROWS).lazy(), pd.DataFrame(OBJECTS), categories, pa.Table.from_pylist(OBJECTS)):
        assert rows_of(source) == ROWS


def test_numeric_ids_in_frames_and_json():
    frame = pd.DataFrame({"user": [7.0, np.nan, 8.0], "item": [1, "1", "01"], "rating": [1, 2, np.nan]})
    assert rows_of(frame) == [("7", "1", 1)]
    assert rows_of(write("r", '{"user": 7, "item": 9007199254740993, "rating": "4"}')) == [("7", "9007199254740993", 4)]
    with pytest.raises(HushrecError, match="lost digits"):
        rows_of(pl.DataFrame({"user": [2.0**53], "item": [1], "rating": [1]}))


def test_columns_by_name_or_position():
    assert rows_of(write("r", "a,b,c\nx,ann,4\n"), columns="user=b,item=A,rating=c") == [("ann", "x", 4)]
    assert rows_of(write("r", "x,ann,4,0\n"), columns={"item": 1, "user": 2, "rating": 3}) == [("ann", "x", 4)]
    assert rows_of(write("r", "a,b,c\nx,ann,4\n"), columns="user=2,item=1,rating=3") == [("ann", "x", 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,rating\n\na,x,4711\n", r"line 3, column 'rating'.*4711.*1 to 5.*--scale"),
        ('user,item,rating,note\na,x,1,"two\nlines"\na,y,NaN,\n', r"line 4, column 'rating'.*NaN.*1 to 5"),
        ("user,item,rating\na,x,inf\n", "line 2.*scale"),
        ("user,item,rating\na,x,good\n", "line 2.*'good' is not a rating"),
        ("user,item,rating\na,x,4\na,y,4,5\n", "line 3.*4 cells"),
        ('user,item,rating\na,"x,4\nb,y,5\n', "line 2.*quote"),
        ("who,what,how\na,x,4\n", "no column for the user.*'who'.*--columns"),
        ("user,item,grade\na,x,4\n", "no column for the rating"),
        ("customer,email,item,rating\na,b,x,4\n", "more than one column could be the user"),
        ("a,x,4,0,1,2,3\n", "no header"),
        ("", "empty"),
        (b"\x00\x01binary", "not text"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
        (b"PAR1 and no more", "damaged Parquet"),
        ('{"user": "a", "item": "x", "rating": 4}\n{"user": ', "line 2.*not valid JSON"),
        ('{"user": "a", "item": "x", "rating": 4}\n\n{"user": "a", "item": "y", "rating": 9}', "line 3.*scale"),
        ("user,item,rating,date\na,x,1,01/02/2024\na,x,5,02/01/2024\n", "day first or month first"),
        ("user,item,rating,date\na,x,1,2024-01-01\na,x,5,yesterday\n", "line 3, column 'date'.*yesterday"),
    ],
)
def test_bad_input_names_its_cause(text, message):
    with pytest.raises(HushrecError, match=message):
        rows_of(write("r.csv", text))


def test_blank_cells_are_skipped_and_counted(caplog):
    assert rows_of(write("r", "user,item,rating\na,x,\na,y, \n,x,3\nTotal,,99\nb,x,2\n")) == [("b", "x", 2)]
    assert "2 rows with no rating" in caplog.text and "1 row with no user" in caplog.text


@pytest.mark.parametrize(
    ("january", "february"),
    [
        ("2024-01-20", "2024-02-03"),
        ("2024-01-20T10:00:00Z", "2024-02-03 09:00:00 UTC"),
        ("2024-01-20T10:00:00+05:00", "2024-01-20T06:00:00.5+00:00"),
        ("20/01/2024", "03/02/2024"),
        ("1/20/2024 3:00 PM", "2/3/2024 9:00 AM"),
        ("20.01.24", "03.02.24"),
        ("20 Jan 2024", "February 3, 2024"),
        ("999999999", "1706918400000"),
        ("45311", "45325"),
        ("", "2024-02-03"),
    ],
)
def test_latest_repeat_wins(january, february, caplog):
    assert rows_of(write("r", f"user;item;rating;time\na;x;5;{february}\na;x;1;{january}\n")) == [("a", "x", 5)]
    assert "1 row that repeat" in caplog.text


def test_last_repeat_wins_without_times():
    assert rows_of(table("a,x,5 a,x,1 b,x,2 a,x,3")) == [("a", "x", 3), ("b", "x", 2)]
    assert rows_of([table("a,x,5"), table("a,x,1 a,y,2")]) == [("a", "x", 1), ("a", "y", 2)]


@pytest.mark.parametrize(
    ("scale", "step"), [((5, 1), None), ((1, np.inf), None), ((1, 5), 0), ((1, 5), 3), ((1,), None)]
)
def test_bad_scales(scale, step):
    with pytest.raises(HushrecError, match="scale"):
        Scale.of(scale, step)


def test_size_limit_holds_after_decompression(monkeypatch):
    monkeypatch.setattr(reading, "MOST_TABLE_BYTES", 10_000)
    with pytest.raises(HushrecError, match="limit"):
        rows_of(write("r.gz", gzip.compress(b"a,x,1\n" * 10_000)))


def test_item_tables_and_pairs():
    assert read_catalog(write("c", "Items to hide\nitem\nA/B 1\n\n'=x\n")).items.names == ["=x", "A/B 1"]
    assert read_catalog(write("c", "12\n7\n")).items.names == ["12", "7"]
    assert len(read_catalog(write("c", "item\n")).items) == 0
    users, items = read_pairs(write("p", "item,user\nx,b\n\ny,a\nx,b\n"))
    assert list(zip(users.text(), items.text(), strict=True)) == [("b", "x"), ("a", "y"), ("b", "x")]


@given(
    st.lists(
        st.text(st.characters(exclude_characters="\0\r", codec="utf-8")).map(clean_id).filter(bool),
        min_size=1,
        unique=True,
    ),
    st.sampled_from(Format),
)
def test_any_id_survives_writing_and_reading(names, kind):
    stream = io.BytesIO()
    kind.write([table([("u", name, 3) for name in names])], stream)
    assert hushrec.read_ratings(write("r", stream.getvalue())).items.ids.names == sorted(names)


@given(
    st.sampled_from(["", "user,item,rating\n", "user item rating time\n", '{"user":1,"item":2,"rating":3}\n']),
    st.text('ab14.,;:"\t\n\r {}[]é\x00', max_size=40),
)
def test_any_text_is_read_or_refused_clearly(start, text):
    try:
        ratings = hushrec.read_ratings(write("r", start + text))
    except HushrecError as error:
        assert str(error).startswith("r")
    else:
        assert ((ratings.values >= 1) & (ratings.values <= 5)).all()


@pytest.mark.parametrize(
    ("name", "size"),
    [
        ("ml-100k", 100_000),
        ("ml-1m", 1_000_209),
        ("movies-small", 100_004),
        ("goodbooks-10k", 979_478),
        ("jester5k", 362_106),
    ],
)
def test_public_ratings_read_as_they_are(public_data, name, size):
    assert len(public.load_ratings(name)) == size


def test_public_markets_and_item_files_read_as_they_are(public_data):
    assert (
        len({item for market in public.MARKETS for item in public.load_ratings(f"xmarket-{market}").items.ids}) == 8304
    )
    for file, size in (("ml-100k/u.item", 1682), ("ml-1m/movies.dat", 3883), ("movies-small/movies.csv", 9125)):
        assert len(read_catalog(public_data / file).items) == size
    rated = public.load_ratings("goodbooks-10k").items.ids
    assert read_catalog(public_data / "goodbooks-10k/books.csv", known=rated).items.names == rated.names


@pytest.mark.parametrize(
    "text",
    [
        "code,title,type\nB1,Dune,Book\nB2,Alien,Movie\n",
        "code,title\nB1,Blue kettle\nB2,Cook book holder\nB3,Red desk lamp\n",
        "code,2024\nB1,3\n",
    ],
)
def test_a_value_is_not_taken_for_the_header(text):
    with pytest.raises(HushrecError, match="no column for the item"):
        read_catalog(write("c", text))


@given(st.lists(st.sampled_from(["ok", '"a,b"', '"x\ny"', '"q ""z"""', '5" nail', '"open', '"a" b']), min_size=1))
def test_a_broken_quote_in_an_unused_column_never_loses_rows(texts):
    write("r.csv", "text,user,item,rating\n" + "".join(f"{text},u{n},x,4\n" for n, text in enumerate(texts)))
    try:
        assert len(hushrec.read_ratings("r.csv")) == len(texts)
    except HushrecError as error:
        assert "line" in str(error)
