import pytest


@pytest.fixture(params=["sqlite", "redis"])
def redis(request):
    """A Redis server, or None for the embedded store."""
    return request.getfixturevalue("redis_server") if request.param == "redis" else None
