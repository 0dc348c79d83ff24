import pytest

from driftrec.logfile import generate_log
from loadtest.processes import Bench


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """Shared, so each test uses ids of its own. Users u0.. and items i0.. have events."""
    with Bench(tmp_path_factory.mktemp("api")) as bench:
        service = bench.service("--model", "mf", env={"DRIFTREC_MAX_UPLOAD_BYTES": 5_000_000})
        service.start().post("/events", generate_log(3000, 50, 100, every_item=True).events())
        yield service
