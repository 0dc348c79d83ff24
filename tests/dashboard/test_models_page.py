import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from driftrec import host_clock
from driftrec.logfile import generate_log
from loadtest.processes import wait_until
from tests.dashboard.layout import assert_nothing_is_cut_off
from tests.test_guides import DOCS, code_blocks

MARKUP = '<img src=x class="injected">'


def test_a_model_is_added_tested_and_its_result_read(page, start_service):
    service = start_service("--model", "mf")
    service.post("/events", generate_log(1000, 20, 40).events())
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(service.url)
    page.get_by_role("link", name="Models and experiments").click()
    models, tests = page.locator("#models"), page.locator("#experiments")
    expect(tests).to_contain_text("Add a second model")
    expect(page.locator("#earnings")).to_contain_text("No app has asked")  # only the page has
    models.get_by_label("Name").fill("best")
    for spec in "nonsense", "trending":
        models.get_by_label("Kind").fill(spec)
        page.keyboard.press("Enter")
        expect(models).to_contain_text("nonsense" if spec == "nonsense" else "besttrendingready")
    tests.get_by_label("Name").fill("home-page")
    tests.get_by_label("Placement").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(tests).to_contain_text("no clear difference")
    expect(tests.get_by_label("Name")).to_be_empty()
    expect(tests.locator("[name=challenger]")).to_have_value("best")

    events = []
    for number in range(300):
        listing = service.get(f"/recommend/v{number}", placement=MARKUP)
        event = {"user": f"v{number}", "item": "i1", "recommendation": listing["recommendation"]}
        if listing["model"] == "best" or number % 5 == 0:
            events.append(event | {"type": "purchase", "amount": 10})
    service.post("/events", [*events, events[0] | {"time": host_clock.now() - 86_400}])
    expect(tests).to_contain_text("Compared with default, best has a click rate that is")
    expect(page.locator("#earnings")).to_contain_text(MARKUP)
    page.get_by_label("Figure by day", exact=True).select_option("purchases")
    page.locator("#days line-chart").press("Home")
    expect(page.locator("#days .readout b").filter(has_text=re.compile("^1$"))).to_have_count(1)
    assert_nothing_is_cut_off(page, 320, 390, 700, 1280)
    page.get_by_label("Delete best").click()
    expect(models.get_by_role("alert")).to_contain_text("home-page is running")
    page.get_by_label("End home-page").click()
    page.get_by_label("Delete home-page").click()
    expect(tests).to_contain_text("There is no experiment yet")
    assert page.locator(".injected").count() == 0


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def test_the_news_guides_page_lists_and_reports_from_another_site(page, start_service, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=tmp_path)) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        env = {"DRIFTREC_CORS_ORIGINS": origin, "DRIFTREC_ADMIN_KEY": "admin"}
        service = start_service("--model", "mf", env=env)
        service.http.headers["Authorization"] = "Bearer admin"
        service.call("PUT", "/items", json=[{"item": x, "title": f"{MARKUP} {x}"} for x in "abc"])
        token = service.post("/tokens", {"user": "r3"})["token"]
        [text] = code_blocks(DOCS / "guides/news.md", "html")
        for name, value in {"SERVICE": service.url, "USER": "r3", "TOKEN": token}.items():
            text = text.replace(f'"{name}"', f'"{value}"')
        (tmp_path / "index.html").write_text(text)

        page.goto(origin)
        page.get_by_role("link", name=f"{MARKUP} b").click()
        page.wait_for_url("**/stories/b")
        wait_until(lambda: service.get("/stats")["types"] == {"impression": 3, "click": 1})
        [row] = service.get("/stats")["earnings"]["totals"]
        assert (row["placement"], row["lists"], row["clicks"]) == ("front", 1, 1)
        site.shutdown()
