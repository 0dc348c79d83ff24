import csv
import json
from dataclasses import replace

import pytest

from driftrec.cli import run
from driftrec.evaluation import ReplayOptions, replay_log
from driftrec.evaluation.tuning import TuneOptions, tune_log
from driftrec.logfile import generate_log

LOG = generate_log(2500, 60, 150, tastes=4)
PNG = b"\x89PNG"


@pytest.fixture
def log_file(tmp_path):
    path = tmp_path / "log.csv"
    rows = (f"{x['user']},={x['item']},{x['time']}\n" for x in LOG.events(0, 600))
    path.write_text("user,item,time\n" + "".join(rows))
    return str(path)


def tune(log=LOG, **options):
    return tune_log(log, ReplayOptions(), TuneOptions(**{"jobs": 1, **options}))


def test_a_grid_chooses_without_the_later_part_and_reports_on_it():
    options = {"model": "mf:negatives=20", "grid": ["learning_rate=0.001,0.3", "factors=4,8"]}
    found = tune(**options)
    assert len(found["trials"]) == 4
    assert found["best"]["model"] == max(found["trials"], key=lambda x: x["ndcg"])["model"]
    later = replay_log(LOG, ReplayOptions(models=[found["best"]["model"]], split="online"))
    assert found["best"]["later"] == later["results"][0]["ndcg"]

    items = LOG.items.copy()
    items[2000:] = items[2000:][::-1]
    changed = tune(replace(LOG, items=items), **options, jobs=2)
    assert changed["trials"] == found["trials"]
    assert changed["best"]["later"] != found["best"]["later"]


def test_changed_weights_keep_the_other_defaults():
    log = replace(LOG, types=LOG.users % 2, type_names=["view", "impression"])
    options = TuneOptions(model="trending", grid=["half_life=1"], jobs=1)
    plain, changed = (
        tune_log(log, ReplayOptions(**given), options) for given in ({}, {"weights": "share=5"})
    )
    assert changed == plain


def test_a_search_improves_what_the_spec_leaves_open():
    found = tune(model="mf:negatives=20", trials=12)
    assert all(set(x["params"]) == {"learning_rate", "initial_size"} for x in found["trials"])
    assert found["best"]["earlier"] > found["start"]["earlier"]


def test_a_rating_model_is_tuned_for_the_least_rmse():
    found = tune(
        generate_log(1500, 40, 60, rated=True), model="omf", search=["l2=0:1", "link"], trials=6
    )
    assert found["metric"] == "rmse"
    assert found["best"]["earlier"] == min(
        found["start"]["earlier"], *(x["rmse"] for x in found["trials"])
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model mf --grid speed=1,2", "no parameter 'speed'"),
        ("--model mf --grid negatives", "as in negatives=1,2,4"),
        ("--model mf --grid negatives=-1", "greater than or equal to 0"),
        ("--model mf --search l2", "give l2 a range"),
        ("--model mf --search l2=1:0.1", "give l2 a range"),
        ("--model mf --search l2=0:1 --grid negatives=1", "not both"),
        ("--model popular", "nothing to tune"),
        ("--model mf --metric rmse", "no RMSE"),
        ("--model mf --plot trials.doc", "--plot needs"),
    ],
)
def test_a_mistake_gets_one_line(log_file, capsys, flags, message):
    assert run(["tune", log_file, *flags.split()]) == 1
    assert message in capsys.readouterr().err


def test_the_command_draws_its_grid_and_ends_on_the_best_spec(log_file, tmp_path, capsys):
    flags = ["--model", "mf", "--grid", "learning_rate=0.01,0.4", "--jobs", "1"]
    assert run(["tune", log_file, *flags, "--plot", str(tmp_path / "grid.png")]) == 0
    assert capsys.readouterr().out.splitlines()[-1] == "mf:learning_rate=0.4"
    assert (tmp_path / "grid.png").read_bytes().startswith(PNG)


def test_replay_writes_ranks_and_plots(log_file, tmp_path, capsys):
    files = ["--ranks", str(tmp_path / "ranks.csv"), "--plots", str(tmp_path / "plots")]
    assert run(["replay", log_file, "--model", "mf", "--model", "popular", "--json", *files]) == 0
    result = json.loads(capsys.readouterr().out)["results"][1]
    rows = list(csv.DictReader((tmp_path / "ranks.csv").read_text().splitlines()))
    assert len(rows) == result["scored"]
    assert sum(row["popular"] != "0" for row in rows) == round(result["recall"] * len(rows))
    assert all(row["item"].startswith("'=i") for row in rows)  # or a spreadsheet would run it
    assert [x.read_bytes()[:4] for x in (tmp_path / "plots").iterdir()] == [PNG] * 3
    assert run(["replay", log_file, "--ranks", log_file]) == 1


def test_the_thesis_is_rerun(log_file, tmp_path, capsys):
    assert run(["thesis", log_file, "--out", str(tmp_path / "out"), "--jobs", "1"]) == 0
    chapters = json.loads((tmp_path / "out" / "results.json").read_text())
    assert {x.stem for x in (tmp_path / "out").glob("*.png")} == {"log", *chapters}
    msre = next(x for x in chapters["msre"] if x["model"] == "amf:objective=msre")
    assert f"{msre['ndcg']:.4f}" in capsys.readouterr().out
