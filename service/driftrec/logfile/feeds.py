"""A product feed in RSS or Atom, as Google Merchant takes them, written out as JSON Lines."""

from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

import msgspec

from driftrec.errors import InputError


def write_feed(feed: Path, target: Path) -> None:
    with feed.open("rb") as source, target.open("wb") as file:
        try:
            for _, element in iterparse(source):
                element.tag = element.tag.rpartition("}")[2]
                if element.tag in ("item", "entry"):
                    fields: dict[str, list[str]] = {}
                    for child in element:
                        if text := (child.text or child.get("href", "")).strip():
                            fields.setdefault(child.tag, []).append(text)
                    record = {name: x if len(x) > 1 else x[0] for name, x in fields.items()}
                    file.write(msgspec.json.encode(record) + b"\n")
                    element.clear()
        except (ParseError, ValueError, LookupError) as error:
            raise InputError(f"this is not valid XML: {error}") from None
        if not file.tell():
            raise InputError("this is XML or HTML, but no RSS or Atom feed of items")
