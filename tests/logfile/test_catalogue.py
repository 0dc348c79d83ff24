import polars as pl
import pytest

from driftrec.errors import InputError
from driftrec.logfile import read_catalogue

FILMS = [
    {
        "item": "007",
        "title": '"Heat", Again (1995)',
        "categories": ["Crime", "Drama", "Noir", "War"],
    },
    {"item": "2", "title": "Étude (2001)", "categories": []},
]


@pytest.mark.parametrize(
    "content",
    [
        'movieId,title,genres\r\n007,"""Heat"", Again (1995)",Crime|Drama|Noir|War\r\n'
        "2,Étude (2001),(no genres listed)\r\n",
        '007::"Heat", Again (1995)::Crime|Drama|Noir|War\n2::Étude (2001)::(no genres listed)\n',
        '{"id": "007", "name": "\\"Heat\\", Again (1995)", "tags": ["Crime", "Drama", "Noir", '
        '"War"]}\n{"id": 2, "name": "Étude (2001)", "tags": []}\n',
    ],
    ids=["movies.csv", "movies.dat", "JSON Lines"],
)
def test_formats(saved, content):
    assert read_catalogue(saved(content)).items == FILMS


def test_a_table_with_lists():
    rows = [tuple(film.values()) for film in FILMS]
    table = pl.DataFrame(rows, ["sku", "title", "categories"], orient="row")
    assert read_catalogue(table).items == FILMS


def test_an_empty_cell_changes_nothing(saved):
    file = read_catalogue(saved("item,title,hidden,expires\na,,TRUE,\nb,B,no,2024-01-31\n,C,,\n"))
    assert file.items == [
        {"item": "a", "hidden": True},
        {"item": "b", "title": "B", "hidden": False, "expires": 1706659200},
    ]
    assert file.skipped == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("item,hidden\na,perhaps\n", "line 2: the hidden 'perhaps'"),
        ("item,expires\na,\nb,never\n", "line 3: the expires 'never'"),
        ("item,title\na," + "x" * 5000, "line 2: title is longer"),
        ("item,title\n", "no items"),
        ("user,item,time\na,b,1\n", "a log and not a catalogue"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(saved(content))


def test_a_title_that_looks_like_a_column_name_is_a_title(saved):
    file = read_catalogue(saved("1::Heat (1995)::Crime\n2::Film (1965)::Short\n"))
    assert [item["title"] for item in file.items] == ["Heat (1995)", "Film (1965)"]


def by_id(saved, content, **options):
    return {item.pop("item"): item for item in read_catalogue(saved(content), **options).items}


def test_other_columns_become_properties_of_the_kind_that_fits(saved):
    header = "sku;name;price;weight;ean;sale;regions;author;market;note"
    rows = "a;A;1.299,00 €;0,5;0123;TRUE;de, fr;Doe, J.;NA;NULL", "b;B;15 €;2;456;no;de;;EU;x"
    items = by_id(saved, "\n".join([header, *rows]))
    assert items["a"]["properties"] == {
        "price": 1299,
        "weight": 0.5,
        "ean": "0123",
        "sale": True,
        "regions": ["de", "fr"],
        "author": "Doe, J.",
        "market": "NA",
    }
    assert items["b"]["properties"]["regions"] == ["de"]


def test_a_property_keeps_the_kind_that_the_service_has(saved):
    content, kinds = "sku,size,colour\na,38,red\n", {"size": "text", "colour": "list"}
    assert by_id(saved, content, kinds=kinds)["a"]["properties"] == {
        "size": "38",
        "colour": ["red"],
    }
    with pytest.raises(InputError, match="line 2: the colour 'red' is not a number"):
        by_id(saved, content, kinds={"colour": "number"})
    with pytest.raises(InputError, match="line 3: the price 'call us'"):
        by_id(saved, "sku,price\na,5\nb,call us\n")


def test_columns_can_be_renamed_and_left_out(saved):
    content = f"sku,Cost,VK,essay\na,1,2,{'x' * 3000}\n"
    file = read_catalogue(saved(content), "price=VK,Cost=")
    assert file.items == [{"item": "a", "properties": {"price": 2}}]
    assert "'essay' was left out" in file.notes[0]


@pytest.mark.parametrize(
    ("header", "cells", "labels"),
    [
        ("tags", ['"a, b"', "c"], ["a", "b"]),
        ("genres", ["a;b", "c"], ["a", "b"]),
        ("categories", ['"a, x|b"', "c"], ["a, x", "b"]),
        ("category", ['"Health, Beauty"', "Toys"], ["Health, Beauty"]),
        ("category", ['"a,b"', "a"], ["a", "b"]),
        ("categories", ["\"['a', 'b']\"", "[]"], ["a", "b"]),
        ("categories", ["[Comics]", "c"], ["[Comics]"]),
        ("categories", ['"a\\, b, c > d"', "e"], ["a, b", "c", "c > d"]),
    ],
)
def test_lists_split_on_the_mark_of_their_column(saved, header, cells, labels):
    content = f"id,{header}\n1,{cells[0]}\n2,{cells[1]}\n"
    assert by_id(saved, content)["1"]["categories"] == labels


SHOPIFY = """\
Title,URL handle,Vendor,Status,SKU,Option1 name,Option1 value,Price,Cost per item,\
Inventory tracker,Inventory quantity,Continue selling when out of stock,Product image URL
Tee,tee,Acme,active,T-S,Size,S,12,3,shopify,0,deny,https://x.test/1.jpg
,tee,,,T-M,,M,10,3,shopify,4,deny,https://x.test/2.jpg
,tee,,,,,,,,,,,https://x.test/3.jpg
Gone,gone,Acme,active,G,Title,Default Title,5,1,shopify,0,deny,
Untracked,untracked,Acme,active,U,Title,Default Title,5,1,,0,deny,
Draft,draft,Acme,draft,D,Title,Default Title,5,1,shopify,9,deny,
"""
WOOCOMMERCE = """\
ID,Type,SKU,Name,Published,Visibility in catalog,In stock?,Sale price,Regular price,Images,Parent,\
Attribute 1 name,Attribute 1 value(s)
7,variation,T-S,Tee - S,1,visible,0,,12,,id:6,Size,S
6,variable,tee,Tee,1,visible,1,,,"https://x.test/1.jpg, https://x.test/2.jpg",,Size,"S, M"
8,variation,T-M,Tee - M,1,visible,1,10,14,,tee,Size,M
9,simple,gone,Gone,1,visible,0,,5,,,,
10,simple,untracked,Untracked,1,visible,backorder,,5,,,,
11,variable,draft,Draft,-1,visible,1,,,,,,
12,variation,D,Draft - S,1,visible,1,,5,,draft,,
"""
MERCHANT = [
    ("T-S", "Tee", "12.00 USD", "out_of_stock", "tee", "S", "https://x.test/1.jpg"),
    ("T-M", "Tee in M", "10.00 USD", "in stock", "tee", "M", "https://x.test/2.jpg"),
    ("gone", "Gone", "5.00 USD", "out of stock", "", "", ""),
    ("untracked", "Untracked", "5.00 USD", "backorder", "", "", ""),
    ("D", "Draft", "5.00 USD", "out_of_stock", "draft", "", ""),
]
ATTRIBUTES = ("id", "title", "price", "availability", "item_group_id", "size", "image_link")
FEED = "".join(
    f"<item>{''.join(f'<g:{x}>{y}</g:{x}>' for x, y in zip(ATTRIBUTES, row, strict=True))}</item>"
    for row in MERCHANT
)


@pytest.mark.parametrize(
    "content",
    [
        SHOPIFY,
        WOOCOMMERCE,
        "".join("\t".join(row) + "\n" for row in [ATTRIBUTES, *MERCHANT]),
        f'<?xml version="1.0"?><rss xmlns:g="g"><channel><title>A</title>{FEED}</channel></rss>',
    ],
    ids=["Shopify", "WooCommerce", "Merchant", "Merchant RSS"],
)
def test_variant_rows_belong_to_their_product(saved, content):
    items = by_id(saved, content)
    hidden = {name: item["hidden"] for name, item in items.items()}
    assert hidden == {"tee": False, "gone": True, "untracked": False, "draft": True}
    tee, properties = items["tee"], items["tee"]["properties"]
    assert (tee["title"], properties["price"], properties["size"]) == ("Tee", 10, ["S", "M"])
    assert properties["image"] == "https://x.test/1.jpg"
    assert {"T-S", "T-M"} <= set(tee["variants"])
    assert "Cost per item" not in properties


@pytest.mark.parametrize(
    "content",
    [
        "ITEM_ID,GENRES,CREATION_TIMESTAMP,DESCRIPTION\n1,a|b,1706659200,Fine\n",
        '{"ItemId": "1", "IsHidden": false, "Categories": ["a", "b"], "Labels": null, '
        '"Timestamp": "2024-01-31T00:00:00Z", "Comment": "Fine"}',
        '{"products": [{"id": 1, "tags": "a, b", "published": "2024-01-31", '
        '"body_html": "<p>Fine</p>"}]}',
    ],
    ids=["Personalize", "Gorse", "nested"],
)
def test_other_recommenders_catalogues(saved, content):
    item = by_id(saved, content)["1"]
    assert (item["categories"], item["published"]) == (["a", "b"], 1706659200)
    assert "Fine" in (item.get("description"), item.get("title"))


@pytest.mark.parametrize(
    "content",
    [
        "item,title,price\na,Tea,2\nb,Jam,\nTotal,,2\n",
        '{"item": "a", "title": "Tea", "price": 2,}\n{"item": "b", "title": "Jam", "price": NaN}\n',
    ],
    ids=["a row of totals", "lax JSON"],
)
def test_what_spreadsheets_and_scripts_add_is_no_item_or_value(saved, content):
    assert read_catalogue(saved(content)).items == [
        {"item": "a", "title": "Tea", "properties": {"price": 2}},
        {"item": "b", "title": "Jam"},
    ]
