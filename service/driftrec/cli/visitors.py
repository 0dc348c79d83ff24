"""The demo's simulated visitors. Each likes one genre, and may click and buy what is in it."""

import random
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from driftrec.client import Client

EXPERIMENT, PLACEMENT, CONTROL = "simulated-visitors", "simulated-home", "trending"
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
        is_own = genre in (properties.get("categories") or ())  # anyone may add or change an item
        if draw.random() < (_CLICKS_OWN if is_own else _CLICKS_OTHER):
            events.append(event | {"type": "click", "recommendation": listing.recommendation})
            if draw.random() < _BUYS:
                events.append(event | {"type": "purchase", "amount": properties.get("price")})
    client.send(events)
