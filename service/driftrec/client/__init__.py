"""The Python client of a running service. The commands use it too."""

from driftrec.client.client import Client
from driftrec.client.receipt import Receipt
from driftrec.schema.lists import Entry, Listing
from driftrec.schema.models import ModelStatus

__all__ = ["Client", "Entry", "Listing", "ModelStatus", "Receipt"]
