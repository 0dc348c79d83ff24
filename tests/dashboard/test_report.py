import json

import pytest
from playwright.sync_api import expect

from driftrec.cli import run

MARKUP = "<!--<script></script><img class=injected>"
ROWS = "".join(f"u{n % 20},i{n * n % 47}\n" for n in range(300))


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "<img class=injected>.csv"
    path.write_text(f"user,item\n{ROWS}")
    return path


@pytest.fixture
def open_report(page, log, capsys):
    """Replays the log, opens the HTML file, and gives the same run's JSON."""

    def replay(*flags):
        path = log.with_name("report.html")
        assert run(["replay", str(log), "--json", "--report", str(path), *flags]) == 0
        page.goto(path.as_uri())
        return json.loads(capsys.readouterr().out)

    return replay


def test_the_report_is_one_file_with_the_figures_of_the_json(page, log, open_report):
    log.write_text(f"{MARKUP},item\n{ROWS}")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    flags = ["--model", "trending", "--model", "mf", "--columns", f"user={MARKUP}"]
    results = open_report(*flags)["results"]

    expect(page.get_by_label("Model", exact=True).locator("tbody th")).to_have_text(["trending", "mf"])
    expect(page.locator(".measured")).to_have_text([f"{x['ndcg']:.4f}" for x in results])
    for chart, field in enumerate(["cumulative", "ndcg"]):
        page.locator("line-chart").nth(chart).press("Home")
        page.keyboard.press("ArrowRight")
        expected = [f"{result['timeline'][1][field]:.4f}" for result in results]
        expect(page.locator(".readout b")).to_have_text(expected)
    expect(page.locator("h1")).to_have_text(f"Replay of {log.name}")
    expect(page.locator(".notes")).to_contain_text(MARKUP)
    assert page.locator(".injected").count() == 0
    assert requests == [page.url]

    page.set_viewport_size({"width": 320, "height": 640})
    page.wait_for_function("document.documentElement.scrollWidth === 320")


def test_an_offline_split_adds_the_figures_by_user(page, open_report):
    report = open_report("--model", "trending", "--split", "random", "--full-rank")
    ndcg = report["results"][0]["per_user"]["ndcg"]
    expect(page.get_by_label("By user").locator("td").first).to_have_text(f"{ndcg:.4f}")
    expect(page.get_by_label("Model", exact=True)).to_contain_text("AUC")


def test_a_log_of_one_event_is_drawn(page, log, open_report):
    log.write_text("user,item\nu1,i1\n")
    open_report("--model", "trending", "--model", "trending")
    expect(page.locator(".curve")).to_have_count(4)
    assert "NaN" not in page.locator("main").inner_html()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--report", "log.csv"], "other than the log"),
        (["--report", "nowhere/report.html"], "a folder that exists"),
        (["--report", "out", "--ranks", "out"], "other than --ranks"),
    ],
)
def test_a_report_that_would_be_lost_or_replace_a_file_is_refused(
    log, flags, cause, capsys, monkeypatch
):
    monkeypatch.chdir(log.parent)
    log = log.rename("log.csv")
    assert run(["replay", "log.csv", *flags]) == 1
    assert cause in capsys.readouterr().err
    assert log.read_text().endswith(ROWS)
