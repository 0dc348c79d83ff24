"""Catalogue files: an item's fields by their usual names, and its other columns as properties."""

import html
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from driftrec.errors import InputError
from driftrec.logfile.options import Dates, ReadOptions
from driftrec.logfile.products import Cells, Products, cells_of, filled, union
from driftrec.logfile.properties import Texts, parse_lists, parse_property, without_blanks
from driftrec.logfile.sources import Source, open_table
from driftrec.logfile.table import Table
from driftrec.logfile.times import parse_times
from driftrec.options import parse_options
from driftrec.schema import fields as limits
from driftrec.schema.exports import parse_restore
from driftrec.schema.items import ITEM_FIELDS, ItemChange
from driftrec.schema.paths import Field, opened
from driftrec.schema.properties import MAX_PROPERTIES, Kind, kind_of, parse_name, parse_value
from driftrec.schema.roles import named
from driftrec.schema.times import LATEST_EXPIRY
from driftrec.schema.vocabulary import HIDING, ITEMS, SELLING_ANYWAY, STOCK_COUNTS, spelling

_IS_TOTAL = "regexp_full_match(item, '(?i)(grand )?totals?:?')"  # a spreadsheet's last row
_OPTION_NAME = re.compile(r"((?:option|attribute)\d+)name")  # as Shopify and WooCommerce have it


@dataclass
class CatalogueFile:
    """By column, with a cell for each item."""

    ids: list[str]
    mapping: dict[str, str]  # role -> the file's name for it
    layout: str | None = None
    skipped: int = 0  # rows without an item
    fields: dict[str, Cells] = field(default_factory=dict)
    properties: dict[str, Cells] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # on what was left out

    @property
    def items(self) -> list[ItemChange]:
        return list(self.changes())

    @property
    def kinds(self) -> dict[str, Kind]:
        firsts = {
            name: next((x for x in cells if x is not None), None)
            for name, cells in self.properties.items()
        }
        return {name: kind_of(first) for name, first in firsts.items() if first is not None}

    def changes(self, blanks_clear: bool = False) -> Iterator[ItemChange]:
        """As `PUT /items` takes them."""
        names, split = ["item", *self.fields], 1 + len(self.fields)
        for row in zip(self.ids, *self.fields.values(), *self.properties.values(), strict=True):
            change, properties = (
                {
                    key: x
                    for key, x in zip(keys, cells, strict=True)
                    if blanks_clear or x is not None
                }
                for keys, cells in ((names, row[:split]), (self.properties, row[split:]))
            )
            yield change | {"properties": properties} if properties else change


def read_catalogue(
    source: Source,
    columns: str | None = None,
    *,
    kinds: Mapping[str, Kind] | None = None,
    max_bytes: int | None = None,
    **options: Any,
) -> CatalogueFile:
    """Read a catalogue in any of a log's formats. `kinds` are those of a service's properties."""
    settings = parse_options(ReadOptions, {"columns": columns, **options})
    with open_table(source, ITEMS, settings, max_bytes) as table:
        if table.export:
            items = parse_restore(table.export.items).items
            cells = {name: cells_of([x.get(name) for x in items]) for name in ITEM_FIELDS}
            return CatalogueFile([item["item"] for item in items], table.mapping, fields=cells)
        return _Reading(table, kinds or {}).read(settings.dates)


class _Reading:
    def __init__(self, table: Table, kinds: Mapping[str, Kind]) -> None:
        self._table, self._roles, self._kinds = table, table.plan.roles, kinds
        if named("user(id)?|customerid", table.plan.fields) and len(self._roles) == 1:
            raise InputError("this has users and no titles, so it is a log and not a catalogue")
        table.tidy_ids("item")
        untitled = " AND title IS NULL" * ("title" in self._roles)
        is_total = f"{_IS_TOTAL} AND rowid = (SELECT max(rowid) FROM cells){untitled}"
        skipped = table.scalar(f"DELETE FROM cells WHERE item IS NULL OR {is_total}")
        if not table.first("item", "true"):
            raise InputError("the file holds no items")
        items = self._cells("item", lambda texts: limits.parse_ids(texts, "item"))
        parents = None
        if "parent" in self._roles:
            table.tidy_ids("parent")
            parents = self._cells("parent", lambda x: limits.parse_optional_ids(x, "parent"))
        self._products = Products(items, parents, self._labels("variants"))
        layout = table.plan.layout_name
        self._file = CatalogueFile(self._products.ids, table.mapping, layout, skipped)

    def read(self, dates: Dates | None) -> CatalogueFile:
        table, products, file = self._table, self._products, self._file
        for role in ("title", "description", "embedding"):
            if role in self._roles:
                file.fields[role] = products.one(self._cells(role, partial(_checked, role)))
        if (labels := self._labels("categories")) is not None:
            file.fields["categories"] = self._within_limits(products.combined(labels, union))
        for role, combine in {"expires": max, "published": min}.items():
            if role in self._roles:
                times = parse_times(table, role, dates, LATEST_EXPIRY).tolist()
                cells = cells_of([None if math.isnan(time) else time for time in times])
                file.fields[role] = products.combined(cells, combine)
        if says := [products.hidden(self._hides(each)) for each in self._roles.get("hidden", ())]:
            rows = zip(*says, strict=True)
            file.fields["hidden"] = cells_of(
                [True in x or (False if False in x else None) for x in rows]
            )
        if products.have_variants:
            file.fields["variants"] = products.variants()
        self._add_properties()
        if not (file.fields or file.properties):
            raise InputError("found no column but the items' ids")
        return file

    def _cells(self, text: str, parse: Callable[[Any], Any]) -> Cells:
        codes, values = self._table.encode(text, parse)
        return cells_of(values)[codes]

    def _labels(self, role: str) -> Cells | None:
        """The members of all of a role's columns together."""
        columns = [
            self._cells(self._table.cell_of(each), partial(_label_lists, role, each.name))
            for each in self._roles.get(role, ())
        ]
        if len(columns) <= 1:
            return columns[0] if columns else None
        rows = zip(*columns, strict=True)
        return cells_of([None if not any(row) else union(list(row)) for row in rows])

    def _within_limits(self, lists: Cells) -> Cells:
        most, longest = limits.MAX_CATEGORIES, limits.MAX_LABEL_BYTES
        long = {x for labels in lists for x in labels or () if len(x.encode()) > longest}
        cut = [n for n, x in enumerate(lists) if x and (len(x) > most or not long.isdisjoint(x))]
        for row in cut:
            lists[row] = [label for label in lists[row] if label not in long][:most]
        if cut:
            self._file.notes.append(
                f"An item has up to {most} categories of {longest} bytes, so some were left out "
                f"for {len(cut):,} of the items, such as {self._file.ids[cut[0]]!r}."
            )
        return lists

    def _hides(self, column: Field) -> Cells:
        table, name = self._table, spelling(column.path)
        cell = f"lower({table.cell_of(column)})"
        if re.fullmatch(STOCK_COUNTS, name):
            anyway = [
                f"regexp_full_match(lower(coalesce({table.cell_of(other)}, '')), '{cells}')"
                for names, cells in SELLING_ANYWAY.items()
                for other in named(names, table.plan.fields)
            ]
            says = f"try_cast({cell} AS DOUBLE) <= 0 AND NOT ({' OR '.join(anyway) or 'false'})"
            return self._cells(f"if({cell} IS NULL, NULL, {says})", list)
        hiding = next((x for names, x in HIDING.items() if re.fullmatch(names, name)), None)
        if hiding is None or name == "hidden":
            hiding, flag = next(iter(HIDING.values())), f"try_cast({cell} AS BOOLEAN)"
            if found := table.first(table.cell_of(column), f"{cell} NOT NULL AND {flag} IS NULL"):
                problem = f"the hidden {found[1]!r:.60} is neither true nor false"
                raise table.error(found[0], problem, "hidden")
        return self._cells(f"regexp_full_match({cell}, '{hiding}')", list)

    def _add_properties(self) -> None:
        table, file = self._table, self._file
        for name, text in self._property_columns().items():
            kind = self._kinds.get(name)
            cells = self._cells(text, partial(parse_property, name=name, kind=kind))
            if name == "image" and table.plan.layout:  # the first of several
                cells = cells_of([x and re.split(r",\s*(?=http)", x)[0] for x in cells])
            cells = self._of_products(name, cells, kind)
            try:
                parse_name(name)
                for value in cells[filled(cells)]:
                    parse_value(value, name)
                if len(file.properties) == MAX_PROPERTIES:
                    raise InputError(f"a service holds up to {MAX_PROPERTIES} properties")
            except InputError as error:
                file.notes.append(f"The column {name!r:.60} was left out: {error}.")
            else:
                file.properties[name] = cells

    def _property_columns(self) -> dict[str, str]:
        """SQL for the text of each property."""
        table, plan = self._table, self._table.plan
        texts = {
            role: f"coalesce({', '.join(map(table.cell_of, fields))})"
            for role, fields in self._roles.items()
            if role and role not in ITEMS.names
        }
        stock = [
            x
            for x in self._roles.get("hidden", ())
            if not re.fullmatch("(is)?(hidden|published.*)", spelling(x.path))
        ]
        free = [
            x for x in [*plan.free_fields(), *stock] if x.path[-1] and x.name not in plan.left_out
        ]
        for column in [x for x in free if plan.layout and _OPTION_NAME.fullmatch(spelling(x.path))]:
            stem = spelling(column.path).removesuffix("name")
            for value in named(f"{stem}values?", free)[:1]:
                option = f"lower(any_value({table.cell_of(column)}) OVER (PARTITION BY item))"
                table.update(table.cell_of(column), option)
                for name in filter(None, table.encode(table.cell_of(column), list)[1]):
                    is_it = f"{table.cell_of(column)} = '{name.replace(chr(39), chr(39) * 2)}'"
                    own = f"if({is_it}, nullif({table.cell_of(value)}, 'Default Title'), NULL)"
                    texts[name] = f"coalesce({texts.get(name, 'NULL')}, {own})"
            free = [x for x in free if x not in named(f"{stem}.*", free)]
        for column in free:
            texts.setdefault(column.name.removeprefix("properties."), table.cell_of(column))
        return {
            name: text
            for name, text in texts.items()
            if name in self._kinds or table.first("item", f"{text} NOT NULL")
        }

    def _of_products(self, name: str, cells: Cells, kind: Kind | None) -> Cells:
        """A product has its lowest price, and all of its variants' sizes and colours."""
        products, sample = self._products, cells[filled(cells)][:1].tolist()
        if not (products.have_variants and sample):
            return products.one(cells)
        if name == "price":
            return products.combined(cells, min)
        if isinstance(sample[0], list):
            return products.combined(cells, union)
        if isinstance(sample[0], str) and not (kind or name in self._roles or "://" in sample[0]):
            values = products.combined(cells, lambda texts: list(dict.fromkeys(texts)))
            if np.any([len(texts or ()) > 1 for texts in values]):
                return values
        return products.one(cells)


def _checked(role: str, texts: Texts) -> list[Any]:
    parse, prepare = (
        ITEM_FIELDS[role].parse,
        {"description": _prose, "embedding": _vector}.get(role, str),
    )
    return [text and parse(prepare(text), role, row) for row, text in enumerate(texts)]


def _prose(text: str) -> str:
    """Only the model reads it, so a long one can be cut."""
    if "<" in text or "&" in text:
        text = " ".join(html.unescape(re.sub(r"<[a-zA-Z/!][^<>]*>", " ", text)).split())
    return text.encode()[: limits.MAX_DESCRIPTION_BYTES].decode(errors="ignore")


def _vector(text: str) -> Any:
    return opened(text, ("[",))


def _label_lists(role: str, name: str, texts: Texts) -> list[list[str] | None]:
    """`Clothing > Shirts` is also in `Clothing`."""
    lists = parse_lists(without_blanks(texts), name)
    for row, labels in enumerate(lists):
        if labels and role == "variants":
            lists[row] = [limits.parse_id(label, role, row) for label in labels]
        elif labels and any(" > " in label for label in labels):
            lists[row] = union([[*accumulate(x.split(" > "), "{} > {}".format)] for x in labels])
    return lists
