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
        ("user,item,time\na,b,1\n", "no title, categories, hidden or expires"),
    ],
)
def test_faults_are_named(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_catalogue(saved(content))


def test_a_title_that_looks_like_a_column_name_is_a_title(saved):
    file = read_catalogue(saved("1::Heat (1995)::Crime\n2::Film (1965)::Short\n"))
    assert [item["title"] for item in file.items] == ["Heat (1995)", "Film (1965)"]
