"""Gives a log's items their content, so that no model knows of an item before a site would."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from driftrec.engine.facts.catalogue import Catalogue
from driftrec.errors import InputError
from driftrec.kernels.arrays import finish
from driftrec.logfile.catalogue import CatalogueFile, read_catalogue
from driftrec.logfile.log import Described, Log, renumber
from driftrec.logfile.sources import Source


def described(
    log: Log, items: Source | None, reading: Mapping[str, Any], max_bytes: int | None = None
) -> Log:
    """Of the log's options for reading, the catalogue takes its encoding and its dates."""
    if items is None:
        return log
    shared = {name: reading.get(name) for name in ("encoding", "dates")}
    try:
        file = read_catalogue(items, max_bytes=max_bytes, **shared)
    except InputError as error:
        raise type(error)(f"in the catalogue: {error}", field="items") from None
    return with_catalogue(log, file)


def with_catalogue(log: Log, file: CatalogueFile) -> Log:
    """An item is known from its first event, or from its `published` time if that is earlier."""
    changes = file.items
    products = {name: x["item"] for x in changes for name in x.get("variants") or ()}
    names = [products.get(name, name) for name in log.item_ids]
    code_of = {name: code for code, name in enumerate(names)}
    items, ids = renumber(np.array([code_of[name] for name in names])[log.items], names)
    slots = {name: slot for slot, name in enumerate(ids)}
    if not any(change["item"] in slots for change in changes):
        problem = (
            f"has none of the log's items, such as {ids[0]!r}; its own are like {file.ids[0]!r}"
        )
        raise InputError(f"the catalogue {problem}", field="items")
    for change in changes if log.times is not None else ():
        if change.get("published") is not None:  # a candidate, even if nobody ever takes it
            slots.setdefault(change["item"], len(slots))
    changes = [change for change in changes if change["item"] in slots]
    catalogue = Catalogue()
    finish(catalogue.reserve(len(slots)))
    catalogue.update([slots[change["item"]] for change in changes], changes)
    dated = np.flatnonzero(catalogue.published.has(np.arange(len(slots))) & (log.times is not None))
    times = catalogue.published.arrays["values"][dated]
    order = np.argsort(times, kind="stable")
    described = Described(catalogue.terms[: len(slots)].copy(), dated[order], times[order])
    return replace(log, items=items, item_ids=list(slots), described=described)
