"""No single event, and no brief error of a host's clock, does lasting harm."""

import pytest

from driftrec import host_clock
from driftrec.engine.saving import capture, restore
from driftrec.schema.records import EraseUser
from tests.engines import apply, engine_of, events, listed, stored_of

START, DAY, YEAR = 1.7e9, 86_400, 3.2e7


def at(time, *rows):
    """As a host takes them whose clock shows that time."""
    return events(*rows, time=time, received=time)


def crowd(item, count, prefix=""):
    return [f"{prefix}{item}{user} {item}" for user in range(count)]


@pytest.mark.parametrize("spec", ["blend", "trending", "habit"])
@pytest.mark.parametrize("users", [1, 2, 10])
def test_events_from_a_year_ahead_do_not_outrank_the_present(spec, users):
    engine = engine_of(spec, at(START, *crowd("old", 30)), at(START + YEAR, *crowd("odd", users)))
    for day in range(1, 30):
        apply(engine, at(START + day * DAY, *crowd("new", 5, f"day{day}")))
    assert listed(engine)[0] == "new"
    assert engine.facts.present == START + 29 * DAY


@pytest.mark.parametrize("users", [1, 10])
def test_a_jump_of_the_clock_drops_nobody(users):
    engine = engine_of("popular", at(START, *crowd("x", 20)), idle_seconds=30 * DAY)
    for second in range(3):
        apply(engine, at(START + YEAR + second, *crowd("odd", users)))
        engine = restore(capture(engine))
    apply(engine, at(START + 4, *crowd("y", 5)))
    assert engine.stats()["users"] == 25 + users


def test_idle_users_still_go_after_a_real_pause():
    engine = engine_of("popular", at(START, *crowd("x", 20)), idle_seconds=30 * DAY)
    for hour in range(3):
        apply(engine, at(START + YEAR + 3600 * hour, *crowd("y", 3)))
    assert engine.stats()["users"] == 3


def test_a_user_who_was_erased_in_the_future_is_not_muted():
    engine = engine_of("popular", at(START, "a x"), EraseUser("a", START + YEAR))
    apply(engine, events("a x", time=START, received=START + 600), at(START + 600, "a y"))
    assert [event["item"] for event in stored_of(engine, "a")["events"]] == ["y"]


class FakeTime:
    def __init__(self):
        self.passed, self.error = 100.0, 0.0

    def monotonic(self):
        return self.passed

    def time(self):
        return START + self.passed + self.error


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setattr(host_clock, "time", fake := FakeTime())
    return fake


def errors_of(clock, host, error, seconds):
    host.error, found = error, []
    for _ in range(seconds):
        host.passed += 1
        found.append(round(clock.now() - START - host.passed))
    return found


@pytest.mark.parametrize("error", [YEAR, -YEAR])
def test_the_host_clock_passes_over_a_brief_jump_and_follows_a_lasting_one(host, error):
    clock = host_clock.HostClock()
    assert errors_of(clock, host, 0, 100) + errors_of(clock, host, error, 3) == [0] * 103
    assert errors_of(clock, host, 0, 3) + errors_of(clock, host, 5, 1) == [0, 0, 0, 5]
    assert errors_of(clock, host, error, 62)[-1] == error


def test_a_process_that_started_in_the_future_is_soon_put_right(host):
    host.error = YEAR
    clock = host_clock.HostClock()
    assert errors_of(clock, host, YEAR, 3)[-1] == YEAR
    assert errors_of(clock, host, 0, 5)[-1] == 0
