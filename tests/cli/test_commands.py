import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import driftrec as package
from driftrec.logfile import generate_log, read_log
from driftrec.models import MODELS
from loadtest.processes import free_port
from loadtest.workload import wait_for_builds

LOG = generate_log(12_000, 200, 150, typed=True)


@pytest.fixture(scope="module")
def service(module_bench):
    return module_bench.service("--model", "popular").start()


@pytest.fixture(scope="module")
def log_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "plays.csv"
    pd.DataFrame(LOG.events()).rename(columns={"user": "visitorId"}).to_csv(path, index=False)
    return path


def scores(report):
    return [(result["model"], result["scored"], result["ndcg"]) for result in report["results"]]


def test_help_loads_no_heavy_library():
    code = "import sys, driftrec.cli; driftrec.cli.run(['--help']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "replay" in printed.split()
    assert {"numpy", "numba", "duckdb", "fastapi", "pydantic"}.isdisjoint(printed.split())


def test_models_lists_every_model_and_parameter(driftrec):
    printed = driftrec("models").out
    assert json.loads(driftrec("models", "--json").out).keys() == MODELS.keys()
    for name, model in MODELS.items():
        assert all(word in printed for word in [name, *model.params.model_fields])
    assert "1 to 512" in printed


def test_replay_prints_the_mapping_a_table_and_a_curve(driftrec, log_file):
    arguments = "replay", log_file, "--model", "popular", "--model", "trending", "--k", 10
    report, printed = json.loads(driftrec(*arguments, "--json").out), driftrec(*arguments)
    assert "user=visitorId" in printed.err
    for model, _, ndcg in scores(report):
        assert any(model in line and f"{ndcg:.4f}" in line for line in printed.out.splitlines())
    assert "NDCG@10 through the log" in printed.out


def test_replay_is_the_same_from_a_file_a_pipe_a_table_and_a_service(driftrec, log_file, service):
    flags = ["--model", "popular", "--k", "5", "--weights", "play=0", "--include-seen", "--json"]
    local = json.loads(driftrec("replay", log_file, *flags).out)
    piped = subprocess.run(
        [sys.executable, "-m", "driftrec", "replay", "-", "--url", service.url, *flags],
        input=gzip.compress(log_file.read_bytes()),
        capture_output=True,
        check=True,
    )
    table = package.replay(
        pd.DataFrame(LOG.events()), "popular", k=5, weights={"Play": 0}, include_seen=True
    )
    assert scores(local) == scores(json.loads(piped.stdout)) == scores(table)
    assert 0 < local["results"][0]["scored"] < len(LOG) / 2  # plays weigh nothing
    assert local["weights"]["purchase"] == 3


def test_send_resumes_and_learns_nothing_twice(driftrec, log_file, service):
    before, log = service.get("/stats")["events"], read_log(log_file).log
    service.post("/events", log.events(0, 700), upload=log.digest(), start=0)
    assert "Sent 11,300 events." in driftrec("send", log_file, "--url", service.url).out

    Path("resaved").write_text(log_file.read_text().replace(",", ";"))
    assert "already had 12,000" in driftrec("send", "resaved", "--url", service.url).out
    assert service.get("/stats")["events"] == before + len(LOG)


def test_a_bad_row_stops_send_before_anything_is_sent(driftrec, log_file, service):
    Path("bad.csv").write_text(log_file.read_text() + "u1,i1,play,yesterday\n")
    before = service.get("/stats")["events"]
    assert "line 12002" in driftrec("send", "bad.csv", "--url", service.url, status=1).err
    assert service.get("/stats")["events"] == before


def test_recommend_shows_titles_as_text(driftrec, service, monkeypatch):
    monkeypatch.setenv("DRIFTREC_URL", service.url)
    Path("items.jsonl").write_text(json.dumps({"item": "a/b", "title": "[red]Tea\x1b[2J :smile:"}))
    assert driftrec("send", "--items", "items.jsonl").out == "Sent 1 item.\n"
    service.post("/events", {"user": "somebody", "item": "a/b"})

    assert r"[red]Tea\x1b[2J :smile:" in driftrec("recommend", "nobody", "-n", 1000).out
    listing = json.loads(driftrec("recommend", "nobody", "-n", 1, "--json").out)
    assert (listing["user"], listing["source"], len(listing["items"])) == ("nobody", "trending", 1)


def test_a_services_models_are_built_shown_and_deleted(driftrec, service):
    url = "--url", service.url
    assert driftrec("models", "build", "rival", "trending", *url).out == "rival is now trending.\n"
    assert "rival trending ready" in " ".join(driftrec("models", "status", *url).out.split())
    listing = json.loads(driftrec("recommend", "u1", "--model", "rival", "--json", *url).out)
    assert listing["model"] == "rival"
    driftrec("models", "delete", "rival", *url)
    assert json.loads(driftrec("models", "status", "--json", *url).out) == service.get("/models")
    assert "cannot be deleted" in driftrec("models", "delete", "default", *url, status=1).err


def test_an_export_restores_an_empty_service(driftrec, bench):
    first, second = bench.services(2, "--model", "mf")
    first.call("PUT", "/items", json=[{"item": "i3", "title": "Three\n", "categories": ["a|b"]}])
    first.call("PUT", "/items", json=[{"item": "new", "hidden": True, "expires": 4e9}])
    first.post("/events", LOG.events(1_000, 2_000) + LOG.events(0, 1_000))  # not in time order
    odd = {"user": " 7.0", "item": "NaN", "value": 0.1, "time": 45_000.123456}
    first.post("/events", [odd], upload="as an earlier release took it")
    first.post("/merge", {"from": "guest", "into": "u1"})

    driftrec("export", "facts.jsonl.gz", "--url", first.url)
    sent = driftrec("send", "facts.jsonl.gz", "--url", second.url).out
    assert sent == "Sent 2,001 events, 2 items and 1 merge.\n"
    exported = gzip.decompress(Path("facts.jsonl.gz").read_bytes()).decode()
    again = driftrec("export", "-", "--url", second.url).out.splitlines()
    assert again[:-3] + again[-2:-1] == exported.splitlines()[:-1]  # less the restore's own upload
    assert (
        driftrec("models", "build", "default", "mf", "--url", first.url).out
        == "default is now mf.\n"
    )
    wait_for_builds(second)  # which its late events called for
    assert second.get("/recommend/u2", n=50) == first.get("/recommend/u2", n=50)
    report = json.loads(driftrec("replay", "facts.jsonl.gz", "--model", "popular", "--json").out)
    assert (report["log"]["events"], report["log"]["skipped"]) == (2_001, 0)


def test_send_says_how_it_read_ratings_and_types(driftrec, start_service):
    service = start_service("--model", "trending", env={"DRIFTREC_EVENT_WEIGHTS": "purchase=5"})
    rows = ["a,hated,,3", "b,hated,,2", "c,hated,Wink,", "a,loved,Order Completed,10"]
    Path("log.csv").write_text("\n".join(["user,item,type,rating", *rows]))
    said = " ".join(driftrec("send", "log.csv", "--url", service.url).err.split())
    assert "Ratings run from 1 to 10. Those up to 3 are dislikes: 2." in said
    assert "wink 1 1 not known order completed 1 5 purchase" in said
    assert service.items("/trending") == ["loved", "hated"]
    assert [(x["rating"], x["value"]) for x in service.get("/users/a")["events"]] == [
        (pytest.approx(1 + 8 / 9), 3),
        (5, 10),
    ]
    known = {name: x["known"] for name, x in service.get("/stats")["type_weights"].items()}
    assert known == {"wink": False, "order completed": True}


def test_replay_scores_next_visits(driftrec, log_file):
    out = driftrec("replay", log_file, "--model", "popular", "--next-visit").out
    assert re.search(r"next visit +NDCG@10 +visits\n.*\n. popular +0\.\d+ +\d", out)


def test_a_failed_export_keeps_the_one_before(driftrec, tmp_path):
    Path("facts.jsonl").write_text("yesterday's")
    failed = driftrec("export", "facts.jsonl", "--url", f"127.0.0.1:{free_port()}", status=1)
    assert "no answer from" in failed.err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["yesterday's"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("replay absent.csv", "cannot read absent.csv"),
        ("replay absent.csv --url URL", "absent.csv"),
        ("replay log.csv --model mff", "the models are"),
        ("replay log.csv --model mff --url URL", "the models are"),
        ("replay log.csv --k 0", "k: "),
        ("replay log.csv --k many", "--k"),
        ("replay log.csv --protocol lax", "'live' or 'strict'"),
        ("replay log.csv --weights view", "weights.view"),
        ("send log.csv --dates american --url URL", "day-first"),
        ("send log.csv --columns item=user --url URL", "For a catalogue, pass --items"),
        ("recommend u1 -n 0 --url URL", "n: "),
        ("recommend u1 --url http://[::1", "URL is not valid"),
        ("export absent/facts --url URL", "cannot write"),
        ("serve --model mf:colour=1", "no parameter 'colour'"),
        ("reply", "reply"),
    ],
)
def test_a_mistake_gets_one_line(driftrec, service, arguments, cause, capsys):
    Path("log.csv").write_text("user,item\na,b\n")
    assert package.cli.run(arguments.replace("URL", service.url).split()) in (1, 2)
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert err.startswith("error: ")
    assert cause in err


@pytest.mark.parametrize("words", [("tune",), ("replay", "--plots", "plots")])
def test_a_missing_extra_is_named_before_any_work(driftrec, monkeypatch, words):
    monkeypatch.setattr("driftrec.evaluation.extras.find_spec", lambda _: None)
    Path("few.csv").write_text("user,item\n" + "a,x\nb,y\n" * 20)
    assert "pip install" in driftrec(*words, "few.csv", "--model", "mf", status=1).err
