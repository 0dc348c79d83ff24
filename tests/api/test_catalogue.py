import csv
import json

import polars as pl
import pytest

from driftrec.cli import run
from driftrec.client import Client
from driftrec.errors import ConflictError, InputError
from driftrec.logfile import generate_catalogue, generate_log

CHEAP = {"price": {"$lt": 12}, "formats": "cd"}


@pytest.fixture(scope="module")
def shop(module_bench):
    service = module_bench.service("--model", "mf").start()
    with Client(service.url) as client:
        client.put_items(generate_catalogue(200))
        client.send(generate_log(4000, 40, 200, every_item=True).events())
        yield client, service


def test_every_kind_of_list_takes_the_rules(shop):
    client, _ = shop
    rules = {"filter": CHEAP, "fields": "price,label", "max_per": "label:1", "explain": True}
    rules |= {"boost": [{"filter": {"label": "Verge"}, "by": 1e6}], "n": 4}
    batch = client.recommend_batch([{"user": "u1", **rules}, {"similar_to": "i1", **rules}])
    lists = [
        client.recommend("u1", **rules),
        client.similar("i1", **rules),
        client.trending(**rules),
    ]
    assert batch == lists[:2]
    for listing in lists:
        labels = [entry.properties["label"] for entry in listing.items]
        assert (labels[0], len(set(labels))) == ("Verge", 4)
        assert all(entry.properties["price"] < 12 and entry.reason for entry in listing.items)


def test_a_change_holds_for_the_next_request(shop):
    client, _ = shop
    first = client.recommend("u2", filter=CHEAP).items[0].item
    client.put_items({"item": first, "properties": {"price": "15.00 USD", "sale": None}})
    assert first not in [entry.item for entry in client.recommend("u2", 200, filter=CHEAP).items]
    properties = client.item(first)["properties"]
    assert (properties["price"], "sale" in properties, "label" in properties) == (15, False, True)


@pytest.mark.parametrize(
    ("fields", "name"),
    [
        ({"properties": {"price": "cheap"}}, "price"),
        ({"properties": {"sale": 1}}, "sale"),
        ({"properties": {"formats": "cd"}}, "formats"),
        ({"properties": {"size": {"eu": 38}}}, "size"),
        ({"properties": {"essay": "x" * 2049}}, "essay"),
        ({"properties": {"$or": 1}}, r"\$or"),
        ({"properties": {f"p{n}": n for n in range(199)}}, "200 properties"),
        ({"embedding": [1, 2, 3]}, "embedding has 3 numbers"),
    ],
)
def test_a_wrong_value_is_named_and_nothing_is_stored(shop, fields, name):
    client, _ = shop
    with pytest.raises(InputError, match=name) as caught:
        client.put_items([{"item": "innocent", "embedding": [1, 2]}, {"item": "i1", **fields}])
    assert (caught.value.row, client.item("innocent")) == (1, None)


def test_a_batch_repeats_no_item_and_names_a_bad_request(shop):
    client, _ = shop
    lists = client.recommend_batch([{"user": "u1"}, {"user": "u1"}, {}], distinct=True)
    items = [entry.item for listing in lists for entry in listing.items]
    assert len(set(items)) == 30
    assert items[:20] == [entry.item for entry in client.recommend("u1", 20).items]
    for bad in {"n": 0}, {"filter": {"colour": "red"}}, {"max_per": "label"}:
        with pytest.raises(InputError) as caught:
            client.recommend_batch([{}, bad])
        assert caught.value.row == 1


def test_the_catalogue_is_paged(shop):
    client, service = shop
    pages = [service.get("/items", n=70)]
    while "next" in pages[-1]:
        pages.append(service.get("/items", n=70, cursor=pages[-1]["next"]))
    assert [x["item"] for page in pages for x in page["items"]] == [f"i{n}" for n in range(200)]
    assert pages[0]["properties"]["formats"] == "list"
    assert {x["properties"]["year"] for x in client.items({"year": 1970})} == {1970}


def test_the_catalogue_is_searched_by_the_words_of_titles_and_ids(shop):
    client, service = shop
    items = list(client.items())
    jazz = [x for x in items if "(Jazz)" in x["title"] and "i1" in x["item"]]
    assert 2 < len(jazz) == len(list(client.items(search=" I1  jAZZ)")))
    first = service.get("/items", search="i1 jazz", n=2)
    assert (
        first["items"] + service.get("/items", search="i1 jazz", cursor=first["next"])["items"]
        == jazz
    )
    assert not list(client.items({"categories": "Techno"}, search="jazz"))
    assert first["categories"] == sorted({name for x in items for name in x["categories"]})
    assert service.http.get("/items", params={"search": "x" * 201}).status_code == 422


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_every_users_list_is_written(shop, tmp_path, suffix):
    client, service = shop
    client.send({"user": "=cmd()", "item": "i1", "id": "formula"})
    path, flags = tmp_path / f"lists.{suffix}", ["-n", "3", "--fields", "price,formats"]
    assert run(["recommend", "--all", "-o", str(path), "--url", service.url, *flags]) == 0
    wanted = client.recommend("u7", 3, fields="price").items
    if suffix == "jsonl":
        lists = map(json.loads, path.read_text().splitlines())
        rows = [{"user": x["user"], **y, **y["properties"]} for x in lists for y in x["items"]]
    elif suffix == "csv":
        rows = list(csv.DictReader(path.read_text().splitlines()))
    else:
        rows = pl.read_parquet(path).to_dicts()
    assert len(rows) == 3 * client.stats()["users"]
    assert rows[-1]["user"] == "'" * (suffix == "csv") + "=cmd()"
    assert [(x["item"], float(x["price"])) for x in rows if x["user"] == "u7"] == [
        (entry.item, entry.properties["price"]) for entry in wanted
    ]


def test_a_replacement_is_whole_or_not_at_all_and_is_exported(start_service, tmp_path, capsys):
    service, other = start_service("--model", "mf"), start_service("--model", "mf")
    path, everything = tmp_path / "items.csv", [f"i{n},Item {n},{n},1\n" for n in range(1200)]

    def send(rows, *flags):
        path.write_text("sku,name,price,offer\n" + "".join(rows))
        return run(["send", "--items", str(path), "--replace", "--url", service.url, *flags])

    with Client(service.url) as client, Client(other.url) as restored:
        client.send({"user": user, "item": "stray"} for user in "abc")
        assert send(everything) == 0
        client.put_items(
            {"item": "i1", "description": "Fine", "embedding": [0.1, 2], "published": 9e8}
        )
        before = list(client.items())
        with pytest.raises(InputError, match="price"):
            client.replace_items([*before[:900], {"item": "i1", "properties": {"price": "?"}}])
        with pytest.raises(ConflictError, match="hide 1,190"):
            client.replace_items(before[:10])
        assert send(everything[:10]) == 1
        assert "--force" in capsys.readouterr().err
        assert list(client.items()) == before

        assert send(["i1,One,5,\n", "i2,Two,6,1\n"], "--force") == 0
        assert [entry.item for entry in client.trending().items] == ["i1", "i2"]
        assert client.item("i1")["properties"] == {"price": 5}
        path.write_bytes(b"".join(client.export()))
        assert run(["send", str(path), "--url", other.url]) == 0
        assert list(restored.items()) == list(client.items())
        assert restored.trending().items == client.trending().items
        assert restored.item("i1")["embedding"] == [0.1, 2]
