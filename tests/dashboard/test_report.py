import json

import pytest
from playwright.sync_api import expect

from driftrec.api.report import write_report
from driftrec.cli import run
from tests.dashboard.layout import assert_nothing_is_cut_off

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
    results = open_report(*flags, "--weights", "view=0.5,like=2")["results"]

    expect(page.get_by_label("Model", exact=True).locator("tbody th")).to_have_text(
        ["trending", "mf"]
    )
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

    expect(page.locator(".notes")).to_contain_text("Changed weights: view = 0.5.")
    for meaning in "NDCG@100: how near", "Recall: the share", "Against trending:", "Higher is":
        expect(page.locator(".meanings").first).to_contain_text(meaning)
    assert_nothing_is_cut_off(page, 320, 390, 1024, 1280)
    page.emulate_media(media="print")
    assert_nothing_is_cut_off(page, 718)  # A4, less its margins


def test_the_verdict_claims_only_what_the_intervals_show(page, log, open_report):
    report = open_report(*["--model", "trending"] * 3)
    expect(page.locator(".verdict")).to_contain_text("trending, trending, and trending tie")
    won = "won, with an NDCG@100 of 0.5000. Its lead over"
    for scores, margin, verdict in [
        ((0.5, 0.1, 0.4), 0.05, f"a {won} b and c is unlikely to be chance."),
        ((0.5, 0.1, 0.4), 0.2, f"a {won} c could be chance."),
        ((0.3, 0.5, 0.4), 0.05, f"b {won} a is unlikely to be chance."),
        ((0.3, 0.4, 0.5), 0.3, f"c {won} a could be chance."),
    ]:
        for result, name, ndcg in zip(report["results"], "abc", scores, strict=True):
            gap = ndcg - scores[0]
            result |= {"model": name, "ndcg": ndcg}
            result.get("difference", {}).update(ndcg=gap, low=gap - margin, high=gap + margin)
        write_report(report, "log", log.with_name("report.html"))
        page.reload()
        expect(page.locator(".verdict")).to_have_text(verdict)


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
