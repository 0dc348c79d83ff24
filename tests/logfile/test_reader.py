import csv
import gzip
import io
import json
import random
import signal
import threading
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from driftrec.errors import InputError
from driftrec.logfile import ReadOptions, read_log
from driftrec.logfile.sources import open_table
from driftrec.schema.vocabulary import EVENTS as SCHEMA

CLEAN = """\
user,item,time,type,rating
Zoë,007,1706708700,view,4.5
b,18446744073709551615,1706708760,purchase,3
Zoë,7,1706708820,view,
"""
EVENTS = [
    {"user": "Zoë", "item": "007", "time": 1706708700, "type": "view", "rating": 4.5},
    {"user": "b", "item": str(2**64 - 1), "time": 1706708760, "type": "purchase", "rating": 3},
    {"user": "Zoë", "item": "7", "time": 1706708820, "type": "view"},
]
HEADER, *ROWS = CLEAN.splitlines()


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def json_lines(*rows):
    return lines(*map(json.dumps, rows))


def pairs(file):
    return [(event["user"], event["item"]) for event in file.log.events()]


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "double colons": CLEAN.replace(",", "::"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces after commas": CLEAN.replace(",", ", "),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r", 1).replace("\n", "\r\n", 1),
    "quoted": lines(*('"' + row.replace(",", '","') + '"' for row in [HEADER, *ROWS])),
    "title": "Sales, January\n\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "notes": "Report\nExported by: me, today\nRows,3\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": lines(HEADER, "", ROWS[0], "  ", ",,,,", *ROWS[1:], "", ""),
    "trailing separators": lines(HEADER, *(row + "," for row in ROWS)),
    "repeated header": lines(HEADER, ROWS[0], HEADER, *ROWS[1:]),
    "out of order": lines(HEADER, *reversed(ROWS)),
    "columns reversed": lines(*(",".join(row.split(",")[::-1]) for row in [HEADER, *ROWS])),
    "index column": lines("," + HEADER, *(f"{n},{row}" for n, row in enumerate(ROWS))),
    "other separators in a cell": lines(HEADER + ",tags", *(r + ",a|b|c|d|e|f;g" for r in ROWS)),
    "backslash escapes": lines(HEADER + ",note", *(row + r',"a \"b\", c"' for row in ROWS)),
    "bare quotes in TSV": lines(HEADER + ",note", *(r + ',"A" side' for r in ROWS)).replace(
        ",", "\t"
    ),
    "open quote in TSV": lines(HEADER + ",note", ROWS[0] + ',"A', *ROWS[1:]).replace(",", "\t"),
    "type in capitals": CLEAN.replace("view", " VIEW", 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "JSON Lines": json_lines(*EVENTS),
    "JSON Lines from Windows": "\ufeff" + json_lines(*EVENTS).replace("\n", "\r\n\r\n"),
    "JSON integers": json_lines(*EVENTS).replace(f'"{2**64 - 1}"', str(2**64 - 1)),
    "JSON array": json.dumps(EVENTS, indent=2),
    "indented JSON objects": lines(*(json.dumps(event, indent=2) for event in EVENTS)),
    "nested JSON": json_lines(*({**event, "user": {"id": event["user"]}} for event in EVENTS)),
}


@pytest.mark.parametrize("content", SAME_AS_CLEAN.values(), ids=SAME_AS_CLEAN)
def test_a_file_reads_the_same_however_it_was_saved(saved, content):
    file = read_log(saved(content))
    assert file.log.events() == EVENTS
    assert file.log.user_ids == ["Zoë", "b"]
    assert file.log.type_names == ["view", "purchase"]
    assert file.skipped == 0


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_tables_in_memory(make):
    rows = [{**event, "time": datetime.fromtimestamp(event["time"], UTC)} for event in EVENTS]
    assert read_log(make(rows)).log.events() == EVENTS


def test_parquet_has_the_digest_of_its_csv(saved, tmp_path):
    pl.DataFrame(EVENTS).write_parquet(tmp_path / "upload")
    digest = read_log(tmp_path / "upload").log.digest()
    assert digest == read_log(saved(CLEAN)).log.digest()
    assert digest != read_log(saved(CLEAN.replace("4.5", "4"))).log.digest()


@pytest.mark.parametrize(
    ("header", "user", "item", "time"),
    [
        ("userId,movieId,tag,timestamp", "userId", "movieId", "timestamp"),
        ("user_id:token,item_id:token,x,ts:float", "user_id:token", "item_id:token", "ts:float"),
        ("timestamp,visitorid,transactionid,itemid", "visitorid", "itemid", "timestamp"),
        ("contentId,personId,sessionId,userAgent", "personId", "contentId", None),
        ("InvoiceNo,StockCode,InvoiceDate,Customer ID", "Customer ID", "StockCode", "InvoiceDate"),
        ("session_id,user_id,song_id,playtime", "user_id", "song_id", None),
        ("SESSION,ARTIST_ID,TRACK_ID,PLAYED_AT", "SESSION", "TRACK_ID", "PLAYED_AT"),
    ],
)
def test_columns_are_found_by_their_usual_names(saved, header, user, item, time):
    mapping = read_log(saved(lines(header, "1,2,3,4"))).mapping
    assert (mapping["user"], mapping["item"], mapping.get("time")) == (user, item, time)


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("1::0120735::9::1363245118\n", None),
        ("1\t0120735\t3\t881250949\n", None),
        ("1363245118 1 0120735 0 1.0 1\n", "time,user,item"),
        ("1363245118 1 0120735 0 1.0 1\n", "time user item id score eval"),
        ("x,0120735,1\n", "user=3,item=2"),
        ("who,what\n1,0120735\n", "user=who, item=What"),
        ("user,customer,item\n2,1,0120735\n", "user=customer"),
        ("user,item,time\n1,0120735,soon\n", "time="),
        ("who,what\n1,0120735\n", "user=1,item=2"),
        ("item,user\n1,0120735\n", "user,item"),
    ],
)
def test_layouts_and_overrides(saved, content, columns):
    assert pairs(read_log(saved(content), columns)) == [("1", "0120735")]


@pytest.mark.parametrize(
    "time",
    [
        *("1706708700000", "1706708700000000", "1706708700000000000", "1.7067087e9"),
        *("2024-01-31T13:45:00Z", "2024-01-31 14:45:00+01:00", "2024-01-31 13:45:00 UTC"),
        *("2024/01/31 13:45", "2024.01.31 13:45", "20240131134500", "2024-01-31 1:45 PM"),
        *("31/01/2024 13:45", "1/31/24 13:45", "1/31/2024 1:45:00\u202fPM", "31.01.2024, 13:45"),
        *("31-Jan-24 13:45", "January 31st, 2024 at 1:45 pm", "31/Jan/2024:14:45:00 +0100"),
        *("Wed, 31 Jan 2024 13:45:00 GMT", "Wed Jan 31 13:45:00 +0000 2024"),
    ],
)
def test_spellings_of_a_time(saved, time):
    assert read_log(saved(f"user;item;time\na;b;{time}\n")).log.times.tolist() == [1706708700]


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["01/02/2024", "13/02/2024"], {}, "2024-02-01"),
        (["01/02/2024", "02/13/2024"], {}, "2024-01-02"),
        (["01.02.2024"], {}, "2024-02-01"),
        (["01/02/2024"], {"dates": "day-first"}, "2024-02-01"),
        (["01/02/2024"], {"dates": "month-first"}, "2024-01-02"),
        (["45322.5"], {"dates": "spreadsheet"}, "2024-01-31T12:00"),
        (["43200"], {"dates": "unix"}, "1970-01-01T12:00"),
        (["20240131"], {}, "2024-01-31"),
    ],
)
def test_the_whole_column_or_an_option_settles_a_date(saved, cells, options, first):
    log = read_log(saved(lines("user,item,date", *(f"a,b,{x}" for x in cells))), **options).log
    assert log.times[0] == datetime.fromisoformat(first).replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize("columns", [None, "time=date+time"])
def test_a_date_and_a_time_of_day_are_joined(saved, columns):
    file = read_log(saved("user,item,date,time\na,b,2024-01-31,13:45\n"), columns)
    assert file.log.times.tolist() == [1706708700]


@pytest.mark.parametrize(
    "name", ["date_rated", "create_time", "date_added", "Sale Date", "received_at", "Zeitpunkt"]
)
@pytest.mark.parametrize("cell", ["2024-01-31 13:45", "1706708700", "1706708700000"])
def test_a_time_is_found_by_its_content(saved, name, cell):
    header = f"user,item,birth_date,order_no,seconds,{name}"
    file = read_log(saved(lines(header, f"a,b,1990-05-17,1500000123,35,{cell}")))
    assert (file.mapping["time"], file.log.times.tolist()) == (name, [1706708700])


def test_other_dates_and_durations_are_not_the_time(saved):
    assert (
        read_log(saved("user,item,release_date,playtime\na,b,2020-01-31,4:05\n")).log.times is None
    )
    file = read_log(saved("user,item,time,day\na,b,35,2024-01-31\n"))
    assert file.mapping["time"] == "day"


def test_a_guest_is_merged_only_where_there_is_no_doubt(saved):
    rows = (
        "ann,own,a",
        ",own,b",
        "ann,shared,c",
        "bo,shared,d",
        ",shared,e",
        ",7,f",
        "7,,g",
        "bo,ann,h",
    )
    file = read_log(saved(lines("user,anonymous_id,item", *rows)))
    users = ["ann", "ann", "ann", "bo", "shared", "guest-7", "7", "bo"]
    assert pairs(file) == list(zip(users, "abcdefgh", strict=True))
    assert [(merge.guest, merge.into) for merge in file.merges] == [("own", "ann")]


@pytest.mark.parametrize("form", ["JSON", "CSV", "Parquet"])
@pytest.mark.parametrize("columns", [None, "item=basket.ref,user=buyer"])
def test_a_nested_list_gives_an_event_for_each_member(saved, tmp_path, form, columns):
    baskets = [[{"sku": "a", "ref": "a"}, {"sku": "b", "ref": "b"}], [], [{"sku": "c", "ref": "c"}]]
    rows = [{"buyer": f"u{n}", "id": f"e{n}", "basket": x} for n, x in enumerate(baskets)]
    path = saved(json_lines(*rows))
    if form == "CSV":
        pd.DataFrame([row | {"basket": json.dumps(row["basket"])} for row in rows]).to_csv(path)
    if form == "Parquet":
        pl.DataFrame(rows).write_parquet(path := tmp_path / "nested")
    file = read_log(path, columns)
    assert pairs(file) == [("u0", "a"), ("u0", "b"), ("u2", "c")]
    assert (file.log.event_ids.tolist(), file.skipped) == (["e0", "e0#2", "e2"], 1)


def test_file_order_holds_among_equal_times_and_without_times(saved):
    expected = [(f"u{n * 7 % 13}", f"i{n}") for n in range(5_000)]
    path = saved(lines("user,item,time", *(f"{user},{item},5" for user, item in expected)))
    assert pairs(read_log(path)) == pairs(read_log(path, "time=")) == expected
    assert read_log(path, "time=").log.times is None


def test_rows_without_a_user_or_an_item_are_counted(saved):
    file = read_log(saved("user,item,time\n17850.0,a,1\n,b,2\nNaN,c,3\n12.0,,4\n"))
    assert (pairs(file), file.skipped) == ([("17850", "a")], 3)


def test_ids_that_only_look_missing_or_equal_stay_apart(saved):
    file = read_log(saved("user,item\nNan,1\nNull,1.0\n#ann,01\n'bo',1e3\nNULL,2\n\\N,3\nx,NA\n"))
    assert file.lacking == {"user": 2, "item": 1}
    assert pairs(file) == [("Nan", "1"), ("Null", "1.0"), ("#ann", "01"), ("'bo'", "1e3")]


def test_another_encoding_is_read_when_named(saved):
    assert read_log(saved(CLEAN.encode("utf-16")), encoding="utf-16").log.events() == EVENTS


REFUSED = [
    ("", "is empty"),
    ("user,item\n", "no events"),
    ("user,item\n,a\n", "all 1 rows lack"),
    (CLEAN.encode("cp1252"), "not UTF-8.*--encoding"),
    (gzip.compress(CLEAN.encode())[:-9], "cut short"),
    (b"PK\x03\x04...", "as a workbook"),
    (b"%PDF-1.7\n...", "a PDF; it is not a log"),
    (b"\x89PNG\r\n\x1a\n...", "a picture; it is not a log"),
    (b"\xff\xd8\xff\xe0..JFIF", "a picture"),
    ("<!DOCTYPE html><html><br></html>", "not valid XML"),
    ("user~item\na~b\n", "--separator"),
    ("user,item,a,b\nx,y,2024-01-31,2024-02-01\n", "'a' or 'b'.*--columns time="),
    (b"PAR1 and no more", "cannot read the file"),
    ("who,item\na,b\n", "no user column among 'who', 'item'.*--columns"),
    ("a,b,1\nc,d,2\n", "no header.*--columns"),
    ("user_id,customer_id,item\na,b,c\n", "'user_id' or 'customer_id'.*--columns user="),
    ("user,item,date\na,b,01/02/2024\n", "line 2.*--dates day-first"),
    ("user,item,date\na,b,45322\n", "line 2.*--dates spreadsheet"),
    ("user,item,date\na,b,31/01/2024\na,b,01/31/2024\n", "line 3.*not a date"),
    ('Title\n\nuser,item,time,note\na,b,1,"x\ny"\n\na,b,soon,\n', "line 7: the time 'soon'"),
    ("user,item,time\na,b,1\na,b,\n", "line 3: the time '' is empty"),
    ("user,item,time\na,b,2024-01-31\na,b,7\n", "line 3.*small number among dates"),
    ("user,item,time\na,b,2024-01-31 12:00 IST\n", "line 2.*not a date"),
    ("user,item,time\na,b,inf\n", "line 2.*not a date"),
    ("user,item\na,b\na,b,c\n", "line 3: more than 2 cells"),
    ("user,item\n" + "a,b\n\n" * 60 + "a,b,c,d,e\n", "line 122: more than 2 cells"),
    ('user,item\na,b\na,"b\nc,d\n', "line 3: a quote is left open"),
    ('user,item,note\na,b,"x\nc,d,"y"\n', "line 2: a quote is left open"),
    ('user,item,note\na,b,x\n\n"c,d,y\ne,f,z\n', "line 4: a quote is left open"),
    ("user,item,rating\na,b,4\na,b,good\n", "line 3: the rating 'good'"),
    ("user;item;rating\na;b;1,234\n", "line 2: the rating '1,234'"),
    ("user,item\na,b\n..,b\n", "line 3: user may not be"),
    ("user,item\na,\x1b[31mb\n", "line 2: item contains a control character"),
    ("user,item\na," + "é" * 513, "line 2: item is longer"),
    ("user,item\n1.23457E+17,b\n", "line 2.*lost digits"),
    ('{"user": 1, "item": 2}\n\n{"user": 1, "item": 2\n', "line 3"),
    ('{"user": 1, "item": 2}\n\n[1, 2]\n', "line 3: this is not a valid"),
    ('{"user": 1, "item": 2}\n{"user": 1, "item": {"a": 3}}\n', "line 2: the item.*not one id"),
    ('[{"user": 1, "item": 2, "time": 1}, {"user": 1, "item": 2, "time": "x"}]', "record 2"),
    ('// a comment\n{"user": 1, "item": 2}\n', "line 1: this is not a valid JSON"),
    ('[{"user": 1, "item": 2}, {"user": }]', "Malformed JSON"),
    ('{"user": 1, "item": 2}\n\n \n\n{"user": 1, "item": 2}\n{"us', "line 6: this is not"),
    ("{}", "no valid JSON object with fields"),
    ("user,item,time\na,b,1.43322E+12\n", "line 2: the time .* lost digits"),
    (json_lines({"kind": "export", "format": 99}), "upgrade driftrec"),
]


@pytest.mark.parametrize(("content", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_a_bad_or_ambiguous_file_gets_one_line_with_the_cause(saved, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read_log(saved(content))
    assert "\n" not in caught.value.message
    assert "driftrec-" not in caught.value.message  # the private copy's folder


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "person=nobody"}, "no column 'nobody'"),
        ({"columns": "colour=type"}, "ROLE is one of"),
        ({"columns": "user,item,a,b,c,d"}, "lists 6 columns"),
        ({"encoding": "klingon"}, "not a known text encoding"),
    ],
)
def test_a_bad_option_is_named(saved, options, message):
    with pytest.raises(InputError, match=message):
        read_log(saved(CLEAN), **options)


def test_the_size_limit_counts_decompressed_bytes(saved, tmp_path):
    pl.DataFrame({"user": [1] * 50_000, "item": 2}).write_parquet(tmp_path / "packed")
    for path in saved(gzip.compress(b"user,item\n" + b"a,b\n" * 50_000)), tmp_path / "packed":
        assert path.stat().st_size < 100_000
        with pytest.raises(InputError, match="larger than 100,000 bytes"):
            read_log(path, max_bytes=100_000)


def test_an_export_is_replayed_in_time_order_and_restored_in_stored_order(saved):
    path = saved(
        json_lines(
            {"kind": "export", "format": 1},
            {"kind": "item", "item": "a", "title": "A", "hidden": True},
            {"user": "1.0", "item": " a", "time": 45_000},
            {"user": "NaN", "item": "b", "time": 40_000, "type": "like"},
            {"kind": "merge", "from": "guest", "into": "1.0"},
        )
    )
    replayed, restored = read_log(path), read_log(path, restoring=True)
    assert pairs(restored) == pairs(replayed)[::-1] == [("1.0", " a"), ("NaN", "b")]
    assert replayed.skipped == 0
    assert [(item.item, item.title, item.hidden) for item in restored.export.items] == [
        ("a", "A", True)
    ]
    assert [(merge.guest, merge.into) for merge in restored.export.later] == [("guest", "1.0")]


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("header", [True, False])
def test_any_id_that_a_csv_writer_saves_comes_back(saved, separator, header):
    draw = random.Random(separator)
    pieces = [*",;|\"'\\#é ", "::", "user", "item"]
    for _ in range(3):
        rows = [
            tuple(f"<{''.join(draw.choices(pieces, k=3))}{n}>" for n in "12") for _ in range(30)
        ]
        text = io.StringIO()
        csv.writer(text, delimiter=separator).writerows([("user", "item")] * header + rows)
        options = {} if header else {"columns": "user,item", "separator": separator}
        assert pairs(read_log(saved(text.getvalue()), **options)) == rows


def test_a_row_of_data_that_looks_like_a_header_hides_no_rows_above_it(saved):
    file = read_log(saved("ann,tea\ncustomer,book\n"), "user,item")
    assert pairs(file) == [("ann", "tea"), ("customer", "book")]


def test_ctrl_c_during_a_query_is_a_keyboard_interrupt(saved):
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    interrupt = threading.Timer(0.1, signal.raise_signal, [signal.SIGUSR1])

    def read_slowly():
        with open_table(saved(CLEAN), SCHEMA, ReadOptions()) as table:
            interrupt.start()
            table.scalar("SELECT sum(hash(range)) FROM range(1_000_000_000)")

    with pytest.raises(KeyboardInterrupt):
        read_slowly()
    signal.signal(signal.SIGUSR1, before)


def test_a_small_gzip_that_unpacks_to_a_huge_file_is_refused(saved):
    with pytest.raises(InputError, match="200 times its size"):
        read_log(saved(gzip.compress(b"user,item\n" + b"a,b\n" * 3_000_000)))
