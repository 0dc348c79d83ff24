import pytest

from driftrec.errors import InputError
from driftrec.runtime.settings import load_settings
from driftrec.schema.event_types import DEFAULT_WEIGHTS
from driftrec.schema.records import Configure


@pytest.mark.parametrize("text", ["Purchase=5, share=0.5", '{"purchase": 5, "share": 0.5}'])
def test_weights_change_the_defaults(monkeypatch, text):
    monkeypatch.setenv("DRIFTREC_EVENT_WEIGHTS", text)
    assert load_settings().configure().weights == DEFAULT_WEIGHTS | {
        "purchase": 5,
        "share": 0.5,
    }


def test_what_is_left_out_stays_as_stored_and_zero_ends_retention():
    assert load_settings().configure() == Configure()
    given = load_settings(model="mf:factors=10", max_users=0, idle_seconds=60)
    assert given.configure() == Configure("mf", max_users=None, idle_seconds=60)
    assert given.as_stored().configure() == Configure()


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
