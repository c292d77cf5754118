"""The rankings that saved product pages show, from their schema.org JSON-LD."""

import logging
import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
from pydantic_core import from_json

from hushrec.data.ids import clean_id
from hushrec.data.reading import Source, Upload, as_utf8, is_folder, is_path, read_file
from hushrec.data.scale import Scale
from hushrec.data.table import Table, as_number
from hushrec.errors import HushrecError, quote, quote_some
from hushrec.files import MEGABYTE, explain_os_error, read_start
from hushrec.progress import track
from hushrec.publication import MOST_RATINGS

log = logging.getLogger(__name__)

MOST_PAGE_BYTES = 64 * MEGABYTE
MOST_PAGES = 200_000
_ENDINGS = (".html", ".htm", ".xhtml", ".json", ".jsonld")
_PRODUCT_TYPES = {"product", "productgroup", "productmodel", "individualproduct", "book"}
_BARCODE_KEYS = ("gtin", "gtin14", "gtin13", "gtin12", "gtin8", "isbn")
_TEXT_COLUMNS = ("item", "sku", "product_id", "handle", "asin", "gtin", "brand", "mpn", "name")
_SCHEMA = pl.Schema({**dict.fromkeys(_TEXT_COLUMNS, pl.String()), "rating": pl.Float64(), "count": pl.Int64()})
Node = dict[str, Any]


def are_pages(source: Source) -> bool:
    if isinstance(source, list | tuple) or is_folder(source):
        return True
    if not (is_path(source) or isinstance(source, Upload)):
        return False
    start = source.content[:65536] if isinstance(source, Upload) else read_start(source, 65536)
    return bool(
        re.match(rb'(?s)[\s\xef\xbb\xbf\xfe\xff]*(<|[\[{].*"@(context|type|graph)")', start.replace(b"\0", b""))
    )


def read_pages(source: Source | Sequence[Source], scale: Scale) -> Table:
    """A row per rated product, with its rating mapped to `scale`. Single reviews and their authors are never read."""
    pages = [page for place in (source if isinstance(source, list | tuple) else [source]) for page in _pages(place)]
    rows, origins, barren = [], [], []
    for page in track(pages, "Reading pages"):
        try:
            found = list(_rows(page, scale))
        except HushrecError as error:
            if len(pages) == 1:
                raise
            log.warning("Skipped a page. %s", error)
            continue
        rows += found
        origins += [str(page)] * len(found)
        barren += [] if found else [Path(str(page)).name]
    name = str(source) if is_path(source) or isinstance(source, Upload) else "The pages"
    if not rows:
        raise HushrecError(
            f"{name}: there is no schema.org Product with an aggregateRating in JSON-LD. Save the page of a product "
            "that has reviews, or use a table of item, rating, count."
        )
    if barren:
        log.info("No rated product is on %s.", quote_some(barren))
    roles = {role: role for role in ("item", "rating", "count")}
    return Table(name, pl.DataFrame(rows, _SCHEMA, orient="row"), roles, origins.__getitem__)


def _pages(place: Source) -> list[Any]:
    if not is_folder(place):
        return [place]
    pages = []
    with explain_os_error("read", place):
        for path in Path(place).rglob("*"):
            if path.suffix.lower() in _ENDINGS and path.name[0] != "." and path.is_file():
                pages.append(path)
            if len(pages) > MOST_PAGES:
                raise HushrecError(f"{place} holds more than the limit of {MOST_PAGES:,} pages. Split it.")
    return sorted(pages)


def _rows(page: Source, scale: Scale) -> Iterator[tuple[Any, ...]]:
    text = as_utf8(read_file(page, MOST_PAGE_BYTES), str(page)).strip()
    nodes, problem = _read_blocks(text)
    if problem and not any("aggregateRating" in node or "itemReviewed" in node for node in nodes):
        raise HushrecError(f"{page}: its JSON-LD is not valid ({problem}). Use a table of item, rating, count instead.")
    by_id: dict[str, Node] = {}
    for node in nodes:
        by_id.setdefault(_text(node.get("@id")), {}).update(node)

    def resolved(value: Any) -> Node:
        node = _first(value)
        node = node if isinstance(node, dict) else {"name": node}
        return by_id.get(_text(node.get("@id")) or "no id", {}) | node

    for node in nodes:
        if "aggregateRating" in node:
            product, figures = resolved(node), resolved(node["aggregateRating"])
        elif "aggregaterating" in _types(node) and "itemReviewed" in node:
            product, figures = resolved(node["itemReviewed"]), node
        else:
            continue
        if _types(product) & _PRODUCT_TYPES:
            ids = _ids(product, resolved(product.get("offers")), resolved(product.get("brand")))
            try:
                count = _count(figures)
                if count != 0 and _text(figures.get("ratingValue")):
                    yield *ids, scale.low + scale.span * _share(figures), count
            except ValueError as error:
                raise HushrecError(f"{page}: the rating of {quote(ids[0])} cannot be read, as {error}.") from None


def _read_blocks(text: bytes) -> tuple[list[Node], str]:
    """The nodes of every block that can be read, and what is wrong with another. Apps add blocks of their own."""
    nodes: list[Node] = []
    problem = ""
    for read in [partial(from_json, text)] if text.startswith((b"{", b"[")) else _embedded(text):
        try:
            nodes += list(_nodes(read()))
        except RecursionError:
            problem = "it is nested past the limit of 200 levels"
        except (ValueError, IndexError) as error:
            problem = str(error)
    return nodes, problem


def _embedded(html: bytes) -> Iterator[Callable[[], Any]]:
    if b"ld+json" in html:
        from extruct.jsonld import JsonLdExtractor
        from extruct.utils import parse_html

        for script in parse_html(b"<html>" + html, "UTF-8").iter("script"):
            script.text = re.sub(r"(//|/\*)?\s?(<!\[CDATA\[|\]\]>)(\s?\*/)?", "", script.text or "")
            yield partial(JsonLdExtractor().extract_items, script)


def _nodes(value: Any) -> Iterator[Node]:
    if isinstance(value, dict):
        yield value
        value = [part for key, part in value.items() if key not in ("review", "reviews")]
    for part in value if isinstance(value, list) else ():
        yield from _nodes(part)


def _first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def _text(value: Any) -> str:
    value = _first(value)
    value = value.get("@value") if isinstance(value, dict) else value
    return clean_id(value).encode(errors="replace").decode() if isinstance(value, str | int | float) else ""


def _types(node: Node) -> set[str]:
    types = node.get("@type")
    return {re.split("[/:]", _text(name))[-1].lower() for name in (types if isinstance(types, list) else [types])}


def _ids(product: Node, offer: Node, brand: Node) -> tuple[str, ...]:
    def field(*names: str) -> str:
        return next(filter(None, (_text(node.get(name)) for node in (product, offer) for name in names)), "")

    handle = field("url").partition("#")[0].rstrip("/").rpartition("/")[2]
    handle = handle if re.match(r"[^?]*\.(php|aspx?|jsp)\?", handle) else handle.partition("?")[0]
    kin = [product, offer, *_nodes([product.get("offers"), product.get("hasVariant")])]
    barcodes = list(dict.fromkeys(filter(None, (_text(node.get(name)) for node in kin for name in _BARCODE_KEYS))))
    ids = field("sku"), field("productID", "productGroupID"), handle, field("asin"), "|".join(barcodes)
    details = _text(brand.get("name")), field("mpn"), _text(product.get("name"))
    first = next(filter(None, (*ids[:2], *barcodes, ids[3], handle, *details[1:])), "")
    return first, *ids, *details


def _number(text: str) -> float:
    number = as_number(text)
    if number is None or not math.isfinite(number):
        raise ValueError(f"{quote(text)} is not a number")
    return number


def _share(figures: Node) -> float:
    """How far up its own scale a rating is. A percentage or a fraction brings its own top."""
    text = _text(figures.get("ratingValue"))
    worst, best = _text(figures.get("worstRating")), _text(figures.get("bestRating"))
    if text.endswith("%"):
        text, worst, best = text[:-1], worst if best == "100" and worst else "0", "100"
    elif "/" in text:
        text, _, best = text.partition("/")
    value, low, high = _number(text), _number(worst or "1"), _number(best or "5")
    if not low <= value <= high or low == high:
        raise ValueError(f"{value:g} is off its scale, {low:g} to {high:g}")
    return (value - low) / (high - low)


def _count(figures: Node) -> int | None:
    counts = [_first(figures[name]) for name in ("ratingCount", "reviewCount") if _text(figures.get(name))]
    if not counts:
        return None
    text = _text(counts[0])
    count = _number(re.sub(r"\D", "", text) if re.fullmatch(r"\d{1,3}([.,'\s]\d{3})+", text) else text)
    if not (0 <= count <= MOST_RATINGS and count.is_integer()):
        raise ValueError(f"{quote(text)} is not a count")
    return int(count)
