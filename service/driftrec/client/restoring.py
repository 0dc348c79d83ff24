"""Sends an export back to a service, in an order that makes it safe to stop and to repeat."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from driftrec.client.client import Client
from driftrec.client.receipt import Receipt

if TYPE_CHECKING:
    from driftrec.logfile import Log
    from driftrec.logfile.export import Export

_WEIGHTING = ("event_weights", "rating_scale")


class Restored(NamedTuple):
    events: Receipt
    took_settings: bool  # only a service with no events does


def restore(
    client: Client, log: "Log", export: "Export", progress: Callable[[int], None] | None = None
) -> Restored:
    """Retention comes last, since a user may look idle until all of their events are there."""
    settings, models = export.header.settings, export.header.models
    takes_settings = bool(settings) and not client.stats()["events"]
    if takes_settings:
        client.put_settings(
            **{name: x if name in _WEIGHTING else None for name, x in settings.items()}
        )
        for name, spec in models.items():
            client.put_model(name, spec)
        client.wait_for_builds()
    client.restore_facts(export.items)
    receipt = client.send_log(log, keep_impressions=True, progress=progress)
    client.restore_facts(export.later)
    if takes_settings:
        client.put_settings(**settings)
    return Restored(receipt, takes_settings)
