import pytest

from driftrec.errors import InputError
from driftrec.records import DEFAULT_WEIGHTS
from driftrec.runtime.settings import load_settings


@pytest.mark.parametrize("text", ["Purchase=5, share=0.5", '{"purchase": 5, "share": 0.5}'])
def test_weights_change_the_defaults(monkeypatch, text):
    monkeypatch.setenv("DRIFTREC_EVENT_WEIGHTS", text)
    assert load_settings().configure(None).weights == DEFAULT_WEIGHTS | {
        "purchase": 5,
        "share": 0.5,
    }


def test_what_is_left_out_stays_as_stored_and_zero_ends_retention():
    stored = load_settings(model="mf", max_users=9, idle_seconds=60).configure(None)
    assert load_settings().configure(stored) == stored
    changed = load_settings(max_users=0).configure(stored)
    assert (changed.spec, changed.max_users, changed.idle_seconds) == ("mf", None, 60)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("PORT", "http", "DRIFTREC_PORT"),
        ("EVENT_WEIGHTS", "view", "DRIFTREC_EVENT_WEIGHTS view"),
        ("EVENT_WEIGHTS", "view=nan", "DRIFTREC_EVENT_WEIGHTS view"),
        ("EVENT_WEIGHTS", "{view", "DRIFTREC_EVENT_WEIGHTS"),
        ("SNAPSHOT_INTERVAL", "0", "greater than 0"),
        ("MODEL", "magic", "the models are"),
        ("WORKERS", "2", "needs --redis-url"),
        ("HOST", "0.0.0.0", "would let anyone in"),
    ],
)
def test_a_bad_setting_names_its_cause(monkeypatch, name, value, cause):
    monkeypatch.setenv(f"DRIFTREC_{name}", value)
    with pytest.raises(InputError, match=cause):
        load_settings()


def test_keys_or_no_auth_allow_another_address_and_stay_out_of_sight():
    assert load_settings(host="0.0.0.0", no_auth=True).no_auth
    settings = load_settings(host="0.0.0.0", api_key="old, new", redis_url="redis://:hunter2@x")
    assert [key.get_secret_value() for key in settings.api_key] == ["old", "new"]
    assert "hunter2" not in repr(settings)
