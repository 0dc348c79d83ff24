"""Small files in the layouts of real exports, each sent to an empty service."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from driftrec.api.payloads import parse_payload
from driftrec.client import Client
from driftrec.errors import InputError
from driftrec.logfile import read_catalogue, read_log
from driftrec.schema.events import COLUMNS
from loadtest.processes import free_port

INPUTS = Path(__file__).parent / "inputs"
NOBODY = f"127.0.0.1:{free_port()}"


@pytest.fixture(scope="module")
def running(module_bench):
    return module_bench.service("--model", "popular").start()


@pytest.fixture
def service(running):
    """Emptied of its items, and so of their events."""
    with Client(running.url) as client:
        for row in map(json.loads, b"".join(client.export()).splitlines()):
            if "item" in row:
                client.erase_item(row["item"])
    return running


def events(name, columns=None):
    return read_log(INPUTS / name, columns).log.events()


def items(name):
    return {item["item"]: item for item in read_catalogue(INPUTS / name).items}


def fields(rows, *names):
    return [tuple(row.get(name) for name in names) for row in rows]


def test_a_sentence_is_no_header_and_a_fence_is_no_item():
    assert list(items("prose-as-header.csv")) == ["blue-shirt", "red-cap", "green-bag", "wool-hat"]
    assert list(items("markdown-fence.csv")) == ["mug"]


def test_shops_products():
    shirt, cap = items("shopify-products.csv").values()
    assert (shirt["categories"], shirt["hidden"], cap["hidden"]) == (["men", "summer"], False, True)
    woo = items("woocommerce-products.csv")
    assert woo["w-tee"]["categories"] == ["Clothing", "Clothing > Tshirts", "Sale"]
    assert [name for name, item in woo.items() if not item["hidden"]] == ["w-tee", "46"]


def test_shopify_orders():
    assert fields(events("shopify-orders.csv"), "user", "item", "type", "amount") == [
        ("a@example.com", "TEE-S", "purchase", 10),
        ("a@example.com", "CAP", "purchase", 20),
        ("b@example.com", "CAP", "refund", 20),
    ]


def test_a_session_stands_in_for_a_missing_user():
    assert fields(events("guests-dropped.csv"), "user") == [
        *[("guest-1",)] * 2,
        ("guest-2",),
        ("7",),
    ]


@pytest.mark.parametrize("name", ["ga4-flat.csv", "ga4-nested.jsonl"])
def test_ga4(name):
    rows = events(name)
    assert [row["user"] for row in rows] == ["1146540.1921992520"] * 3 + ["C7"] * 3
    assert [row["item"] for row in rows] == ["A1", "A2", "A1", "A2", "A2", "A3"]
    assert rows[0]["time"] == pytest.approx(1769600000.000001, abs=3e-7)


def test_segment(service, driftrec):
    assert (
        "5 events and 1 merge"
        in driftrec("send", INPUTS / "segment.jsonl", "--url", service.url).out
    )
    user = service.get("/users/an-2")
    assert (user["user"], [x["item"] for x in user["events"]]) == ("u1", ["P2", "P2", "P3", "P4"])
    assert fields(service.get("/users/an-1")["events"], "item", "type") == [
        ("P1", "product viewed")
    ]
    again = service.call("POST", "/events", content=(INPUTS / "segment.jsonl").read_bytes())
    assert (again["accepted"], again["duplicates"]) == (0, 5)


def test_times():
    months = {
        f"{datetime.fromtimestamp(x['time'], UTC):%Y-%m}" for x in events("time-column-missed.csv")
    }
    assert months == {"2000-11"}
    assert fields(events("gorse-zone-name.csv"), "time") == [(1656105611,), (1656163211,)]
    with pytest.raises(InputError, match="line 3"):
        events("stray-number-as-1970.csv")


def test_a_large_value_and_a_workbook():
    assert fields(events("personalize-price.csv"), "value") == [(15,), (1_500_000,), (None,)]
    assert len(events("events.xlsx")) == 6


def test_a_file_with_no_header_is_shown_by_its_cells():
    cells = "'user_000901', '2009-05-04T23:08:57Z', 'aaaa-1', 'Band One', '', 'First Song'"
    with pytest.raises(InputError, match=f"{cells}; .*--columns"):
        events("lastfm.tsv")
    rows = events("lastfm.tsv", "user=1,item=6")
    assert [row["item"] for row in rows[1:4]] == ['Single 7"', "Plain", '"Open Quote']


def test_posts_keep_their_type_time_and_id(running):
    def post(name, user):
        body = (INPUTS / name).read_text().replace('"u1"', f'"{user}"').replace('"i1"', '"posted"')
        return running.call("POST", "/events", content=body)

    assert [post("post-event-type.json", "a")["accepted"] for _ in range(2)] == [1, 0]
    assert fields(running.get("/users/a")["events"], "type", "time") == [("dislike", 1577836800)]
    post("post-microseconds.json", "b")
    assert running.get("/users/b")["events"][0]["time"] == pytest.approx(1769600000)
    assert post("gorse-post.jsonl", "")["accepted"] == 2
    assert {"org:repo", "org:other"} <= set(running.items("/trending", n=100))


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("negative-types.csv", "bought"),
        ("minus-one-votes.csv", "loved"),
        ("one-star.csv", "five-star"),
        ("returns.csv", "kept"),
    ],
)
def test_what_people_like_trends(service, driftrec, name, first):
    driftrec("send", INPUTS / name, "--url", service.url)
    assert service.items("/trending")[0] == first


SEGMENT = {"type": "track", "userId": "u", "anonymousId": "g", "timestamp": "2024-01-31T13:45:00Z"}
ORDER = {"revenue": 99, "products": [{"product_id": 1, "price": "$5", "quantity": 2}, {"sku": "b"}]}
PAYLOADS = {
    **{name: (INPUTS / name).read_text() for name in ("segment.jsonl", "gorse-post.jsonl")},
    "GA4": (INPUTS / "ga4-nested.jsonl").read_text(),
    "Segment's batch": {
        "batch": [
            SEGMENT | {"messageId": "1", "event": "Order Completed", "properties": ORDER},
            SEGMENT | {"messageId": "2", "type": "page", "properties": {"url": "https://x.test"}},
            SEGMENT
            | {"messageId": "3", "event": "Reviewed", "properties": {"sku": 3, "rating": "5"}},
        ]
    },
    "Personalize": {
        "sessionId": "s",
        "userId": "u",
        "eventList": [
            {"eventId": f"e{n}", "eventType": "click", "itemId": n, "sentAt": 1706708700 + n}
            for n in range(2)
        ],
    },
    "a list of ids": {"user": "u", "items": ["a", "b"], "id": "e", "amount": 9, "at": "2024-01-31"},
    "mixed names": [
        {"user": "u", "item": "a", "type": "view", "time": 1706708700},
        {"userId": "NULL", "session_id": 4, "item_id": "b", "event_type": "buy", "ts": 1706708701},
    ],
}


@pytest.mark.parametrize("payload", PAYLOADS.values(), ids=PAYLOADS)
def test_a_post_is_read_as_its_file_is(tmp_path, payload):
    text = payload if isinstance(payload, str) else json.dumps(payload)
    (tmp_path / "log").write_text(text)
    file, (posted, merges, skipped) = (
        read_log(tmp_path / "log"),
        parse_payload(text.encode(), False),
    )
    users = {merge.guest: merge.into for merge in merges}
    posted.users = [users.get(user, user) for user in posted.users]
    rows = [
        {x.field: cells[row] for name, x in COLUMNS.items() if (cells := getattr(posted, name))}
        for row in range(len(posted))
    ]
    assert len(rows) >= 2
    assert [
        {k: x for k, x in row.items() if x not in (None, "")} for row in rows
    ] == file.log.events()
    assert (merges, skipped) == (file.merges, file.skipped)


def test_a_dry_run_needs_no_service_and_says_what_it_would_store(driftrec):
    run = driftrec("send", INPUTS / "guests-dropped.csv", "--dry-run", "--url", NOBODY)
    assert "time=eventdate" in run.err
    assert "Left out: timeframe" in run.err
    assert "guest-1" in run.out
    assert "4 events of 3 users with 3 items, from 2016-05-09 00:00:00 to 2016-05-10" in run.out
    run = driftrec("send", INPUTS / "negative-types.csv", "--dry-run", "--url", NOBODY)
    assert "-1" in next(line for line in run.err.splitlines() if "thumbs_down" in line)
    run = driftrec("send", "--items", INPUTS / "shopify-products.csv", "--dry-run", "--url", NOBODY)
    assert "brand (text)" in run.err
    assert "Would send 2 items" in run.out
