"""The demo's simulated visitors. Each likes one genre, and may click and buy what is in it."""

import random
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftrec.client import Client

EXPERIMENT, PLACEMENT, CONTROL = "simulated-visitors", "home", "trending"
_CLICKS_OWN, _CLICKS_OTHER, _BUYS = 0.1, 0.01, 0.3  # chances, for each entry of a list


def start_experiment(client: "Client") -> None:
    client.put_model(CONTROL, "trending")
    client.wait_for_builds()
    client.put_experiment(EXPERIMENT, {CONTROL: 1, "default": 1}, PLACEMENT)


def visit(client: "Client", user: str, genre: str, draw: random.Random) -> None:
    listing = client.recommend(user, 5, placement=PLACEMENT, fields="price,categories")
    events: list[dict[str, Any]] = []
    for entry in listing.items:
        properties, event = entry.properties or {}, {"user": user, "item": entry.item}
        if draw.random() < (_CLICKS_OWN if genre in properties["categories"] else _CLICKS_OTHER):
            events.append(event | {"type": "click", "recommendation": listing.recommendation})
            if draw.random() < _BUYS:
                events.append(event | {"type": "purchase", "amount": properties["price"]})
    client.send(events)
