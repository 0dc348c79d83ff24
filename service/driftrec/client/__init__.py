"""The Python client of a running service. The commands use it too."""

from driftrec.client.client import Client
from driftrec.client.shapes import Entry, Event, Item, Listing, ListOptions, Receipt

__all__ = ["Client", "Entry", "Event", "Item", "ListOptions", "Listing", "Receipt"]
