import json
import re

import httpx
import pytest
from playwright.sync_api import expect

from driftrec.logfile import generate_log
from tests.dashboard.layout import assert_nothing_is_cut_off

MARKUP = '<img src=x class="injected">'
ODD_USER = f"{MARKUP} a/b?50%#東京"
LONG_TITLE = MARKUP + "w" * 300
LOG = "user,item\n" + "".join(f"u{n % 20},i{n * n % 47}\n" for n in range(300))
COMPILING = 240_000  # milliseconds


@pytest.fixture(scope="module")
def service(browser, module_bench):
    service = module_bench.service().start()
    items = [
        {"item": f"i{n}", "title": f"{MARKUP} {n}", "categories": [f"{MARKUP}{n % 3}"]}
        for n in range(120)
    ]
    service.call("PUT", "/items", json=[*items, {"item": "long", "title": LONG_TITLE}])
    events = generate_log(3000, 60, 120).events()
    for start in range(0, len(events), 100):
        service.post("/events", events[start : start + 100])
    odd = [{"user": ODD_USER, "item": item, "type": MARKUP} for item in ("long", MARKUP, "i0")]
    service.post("/events", odd)
    return service


@pytest.fixture
def dashboard(page, service):
    page.goto(service.url)
    expect(page.locator("#state")).to_have_text("Live")
    yield page
    assert page.locator(".injected").count() == 0


def look_up(page, user):
    page.get_by_label("User id").fill(user)
    page.keyboard.press("Enter")


def titles(listing):
    return [entry.get("title", entry["item"]) for entry in listing["items"]]


def set_option(page, name, value):
    if not page.locator("details[open]").count():
        page.get_by_text("Options").click()
    page.locator(f"[name={name}]").fill(value)


def test_the_figures_are_those_of_stats(dashboard, service):
    service.post("/snapshot")
    stats = service.get("/stats")
    model, trending = stats["online_ndcg"], stats["trending_ndcg"]
    expect(dashboard.locator("#scores dd")).to_contain_text([f"{model:.3f}", f"{trending:.3f}"])
    expect(dashboard.locator("#totals dd")).to_contain_text(["3,003", str(stats["users"])])
    expect(dashboard.locator("#rate strong")).to_have_text(re.compile(r"^\d"))
    expect(dashboard.locator("#latency")).to_contain_text(re.compile(r"\d\sms\s+/recommend"))
    expect(dashboard.locator("#snapshot strong")).to_have_text(re.compile(r"^\d+ s$"))
    expect(dashboard.locator("#lag strong")).to_have_text("0 s")
    expect(dashboard.locator("#types tbody tr > *")).to_have_text([f"{MARKUP} not known", "3", "1"])

    dashboard.locator("#curve").press("End")
    expect(dashboard.locator("#curve .readout b")).to_have_text([f"{model:.4f}", f"{trending:.4f}"])


def test_a_user_is_looked_up_by_any_id(dashboard, service):
    listed = dashboard.get_by_label("Recommended")
    look_up(dashboard, ODD_USER)
    expect(dashboard.locator(".history bdi")).to_have_text([f"{MARKUP} 0", MARKUP, LONG_TITLE])
    expected = titles(service.post("/recommend", {"user": ODD_USER, "n": 8}))
    expect(listed.locator("bdi")).to_have_text(expected)
    expect(listed).to_contain_text(re.compile(f"(Because of|as|to) “{re.escape(MARKUP)}"))

    look_up(dashboard, "nobody")
    expect(dashboard.locator("#user")).to_contain_text("Nothing is stored about this user")
    expect(listed.locator("small")).to_have_text(["Trending now"] * 8)

    look_up(dashboard, "..")
    refusal = service.http.post("/recommend", json={"user": ".."}).json()["error"]["message"]
    expect(dashboard.locator("#user .problem")).to_have_text(refusal)


def test_a_look_up_forgives_spaces_dates_events_and_follows_an_erasure(dashboard, service):
    old = {"user": "1", "item": "i5", "time": "2000-07-15T12:00:00Z"}
    service.post("/events", [old, {"user": " 1", "item": "i6"}])
    look_up(dashboard, " 1")
    expect(dashboard.locator(".history code")).to_have_text(["i6"])
    look_up(dashboard, "1 ")
    expect(dashboard.locator(".history code")).to_have_text(["i5"])
    expect(dashboard.locator(".history small")).to_have_text(re.compile(r"Jul 1[56], 2000"))
    for user in " 1", "1":
        service.call("DELETE", f"/users/{user}")
    expect(dashboard.locator("#user")).to_contain_text("Nothing is stored about this user")


def test_a_guest_changes_the_list_by_keyboard_and_nothing_is_stored(dashboard, service):
    names, buttons = dashboard.locator("#guest li bdi"), dashboard.locator("#guest li button")
    trending, offset = service.get("/trending", n=8), service.get("/stats")["offset"]
    expect(names).to_have_text(titles(trending))

    buttons.nth(2).press("Enter")
    history = [trending["items"][2]["item"]]
    expect(names).to_have_text(titles(service.post("/recommend", {"history": history, "n": 8})))
    expect(buttons.nth(2)).to_be_focused()

    dashboard.get_by_label(f"Remove {titles(trending)[2]}").press("Enter")
    expect(names).to_have_text(titles(trending))
    assert service.get("/stats")["offset"] == offset


def test_a_guest_searches_chooses_a_category_and_picks_once_with_a_double_click(dashboard):
    guest = dashboard.locator("#guest")
    ids, picks = guest.locator("li code"), guest.locator(".chip")
    guest.get_by_label("Category").select_option(f"{MARKUP}2")
    guest.get_by_label("Search").fill("I11 IMG")
    dashboard.keyboard.press("Enter")
    expect(ids).to_have_text(["i11", "i110", "i113", "i116", "i119"])
    ids.first.dblclick(delay=150)  # long enough for the next list to come between the clicks
    expect(guest.get_by_label("Your list").locator("li")).to_have_count(8)
    expect(picks).to_have_text([f"{MARKUP} 11"])
    assert {int(name[1:]) % 3 for name in ids.all_inner_texts()} == {2}


def test_a_dropped_log_is_raced_once_an_option_settles_its_error(dashboard, tmp_path):
    dashboard.set_viewport_size({"width": 390, "height": 640})
    log = LOG.replace("user", "who", 1)
    drag = """([text, name]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([text], name));
        return transfer;
    }"""
    dropped = {"dataTransfer": dashboard.evaluate_handle(drag, [log, MARKUP])}
    dashboard.locator(".drop").dispatch_event("drop", dropped)
    problem = dashboard.locator("#race .problem")
    expect(problem).to_contain_text(re.compile("who.*name it with “Columns”"))
    expect(problem).to_be_in_viewport(ratio=0.95)
    expect(dashboard.locator("[name=columns]")).to_be_visible()

    set_option(dashboard, "models", " trending  mf: factors=4, negatives=5")
    set_option(dashboard, "columns", "user=who")
    dashboard.keyboard.press("Enter")
    expect(dashboard.locator("#race .progress")).to_contain_text(
        f"Results on {MARKUP}", timeout=COMPILING
    )
    expect(dashboard.get_by_label("Model", exact=True).locator("tbody th")).to_have_text(
        ["trending", "mf:factors=4,negatives=5"]
    )
    expect(dashboard.locator("#race .curve")).to_have_count(4)
    expect(problem).to_be_empty()
    assert_nothing_is_cut_off(dashboard, 320)

    for kind in "json", "html":
        with dashboard.expect_download() as download:
            dashboard.get_by_text(f"Save as {kind}").click()
        download.value.save_as(tmp_path / f"saved.{kind}")
    results = json.loads((tmp_path / "saved.json").read_text())["results"]
    dashboard.goto((tmp_path / "saved.html").as_uri())
    expect(dashboard.locator("h1")).to_have_text(f"Replay of {MARKUP}")
    expect(dashboard.locator(".measured")).to_have_text([f"{x['ndcg']:.4f}" for x in results])


def test_a_chosen_file_that_has_since_changed_is_named_as_the_cause(dashboard, tmp_path):
    (log := tmp_path / "log.csv").write_text(LOG)
    set_option(dashboard, "k", "0")
    with dashboard.expect_file_chooser() as choice:
        dashboard.get_by_text("Choose a file").press("Enter")
    choice.value.set_files(log)
    expect(dashboard.locator("#race .problem")).to_contain_text("“Cutoff k”:")
    log.unlink()
    dashboard.get_by_text("Race again").click()
    expect(dashboard.locator("#race .problem")).to_contain_text("log.csv is a folder, or has")


def test_a_logs_own_options_do_not_stay_for_the_next(dashboard, tmp_path):
    def choose(name):
        (log := tmp_path / name).write_text(LOG)
        with dashboard.expect_request("**/replay?*") as sent:
            dashboard.get_by_label("Log file").set_input_files(log)
        return dict(httpx.URL(sent.value.url).params).keys() - {"protocol"}

    set_option(dashboard, "k", "0")  # refused at once
    set_option(dashboard, "separator", ";")
    (catalogue := tmp_path / "items.csv").write_text("item,title\ni1,One\n")
    dashboard.locator("[name=items]").set_input_files(catalogue)
    assert choose("first.csv") == choose("first.csv") == {"k", "separator", "items_bytes"}
    set_option(dashboard, "encoding", "cp1252")
    assert choose("second.csv") == {"k", "encoding"}


def test_a_race_on_the_stored_events_shows_progress_and_can_be_cancelled(dashboard):
    set_option(dashboard, "models", "mf:factors=512,negatives=1000 " * 30)  # a long race
    dashboard.get_by_text("Use the stored events").click()
    expect(dashboard.locator("#waiting")).to_contain_text("compiles")
    expect(dashboard.locator("#waiting")).to_be_in_viewport()
    lane = dashboard.locator(".lanes li").first
    expect(lane).to_contain_text(re.compile(r"\d of 3,003"), timeout=COMPILING)
    expect(lane).to_be_in_viewport()
    with dashboard.expect_event("requestfailed", lambda request: "/replay" in request.url):
        dashboard.get_by_role("button", name="Cancel").click()
    expect(dashboard.locator(".lanes")).to_be_empty()
    expect(dashboard.locator("#waiting")).to_be_empty()
    expect(dashboard.locator("#race .problem")).to_be_empty()


def test_it_fits_a_phone_and_follows_the_colour_scheme(dashboard):
    dashboard.set_viewport_size({"width": 320, "height": 640})
    dashboard.get_by_text("Options").click()
    look_up(dashboard, ODD_USER)
    expect(dashboard.locator(".history")).to_be_visible()
    for picked in range(1, 4):
        dashboard.locator("#guest li button").nth(picked).press("Enter")
        expect(dashboard.locator(".chip")).to_have_count(picked)
        expect(dashboard.locator("#guest .answer")).to_have_attribute("aria-busy", "false")
    assert_nothing_is_cut_off(dashboard, 320, 390, 1280)

    def brightness(scheme):
        dashboard.emulate_media(color_scheme=scheme)
        colour = dashboard.evaluate("getComputedStyle(document.body).backgroundColor")
        return sum(map(int, re.findall(r"\d+", colour))) / 3

    assert brightness("dark") < 50 < 200 < brightness("light")


def test_the_api_docs_work_under_a_prefix_and_load_nothing_from_other_hosts(page, service):
    def proxy(route):
        path = route.request.url.removeprefix(service.url)
        if not path.startswith("/shop/"):
            return route.fulfill(status=404)
        return route.fulfill(response=route.fetch(url=service.url + path.removeprefix("/shop")))

    page.route("**", proxy)
    page.goto(f"{service.url}/shop/docs")
    expect(page.locator(".opblock-summary-path").first).to_have_text("/events")
    page.get_by_text("/events", exact=True).click()
    expect(page.locator(".opblock-description").first).to_contain_text("Needs the api key")
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")


def test_a_locked_and_empty_service_through_its_first_event_and_an_outage(page, start_service):
    service = start_service(env={"DRIFTREC_API_KEY": "app-key", "DRIFTREC_ADMIN_KEY": "clé-東"})

    def enter(key):
        expect(page.get_by_label("Admin key")).to_be_focused()
        page.keyboard.insert_text(key)
        page.keyboard.press("Enter")

    page.goto(service.url)
    for key, problem in ("wrong", "does not know"), ("app-key", "needs the admin key"):
        enter(key)
        expect(page.locator("#key-problem")).to_contain_text(problem)
        expect(page.locator("main")).to_be_hidden()
    enter(" clé-東 ")
    expect(page.locator("#no-curve")).to_contain_text(
        f"driftrec send events.csv --url {service.url}"
    )
    page.reload()
    expect(page.locator("#guest")).to_contain_text("There are no items")

    event, key = {"user": "u1", "item": "i9"}, {"Authorization": "Bearer app-key"}
    service.call("POST", "/events", json=event, headers=key)
    expect(page.locator("#guest li bdi")).to_have_text(["i9"])
    expect(page.locator("#curve .curve")).to_have_count(2)

    for items in range(9), ["last"] * 9:  # a full list goes on following the service
        events = [{"user": f"v{n}", "item": item} for n, item in enumerate(items)]
        service.call("POST", "/events", json=events, headers=key)
        expect(page.locator("#guest li")).to_have_count(8)
    expect(page.locator("#guest li bdi").first).to_have_text("last")

    page.context.set_offline(True)
    expect(page.locator("#trouble")).to_have_text("The service does not answer.")
    page.locator("#guest li button").first.click()
    look_up(page, "u1")
    for panel in "#guest", "#user":
        expect(page.locator(f"{panel} .problem")).to_have_text("The service does not answer.")
    page.context.set_offline(False)
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#guest li")).to_have_count(8)
    expect(page.locator(".history bdi")).to_have_text(["i9"])

    page.get_by_text("Forget key").click()
    expect(page.locator("#state")).to_have_text("Locked")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0
