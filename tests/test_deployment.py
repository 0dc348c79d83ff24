"""What can be known of the Compose file with no Docker. `loadtest.containers` runs it."""

from pathlib import Path

import pytest
import yaml

from driftrec.runtime.settings import Settings

SERVICES = yaml.safe_load((Path(__file__).parents[1] / "docker-compose.yml").read_text())[
    "services"
]
SERVERS = [name for name in SERVICES if "serve" in SERVICES[name].get("command", ())]


@pytest.mark.parametrize("name", SERVERS)
def test_compose_passes_on_every_setting_that_it_does_not_fix(name):
    fixed = {"host", "port", "no_auth", "data_dir", "redis_url"}
    passed = {
        variable
        for variable, value in SERVICES[name]["environment"].items()
        if value is None or f"${{{variable}" in value
    }
    assert passed == {f"DRIFTREC_{field.upper()}" for field in Settings.model_fields.keys() - fixed}


def test_compose_publishes_on_loopback_only():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}
