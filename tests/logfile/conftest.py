import pytest


@pytest.fixture
def saved(tmp_path):
    """Saves text or bytes under a name that says nothing of the format, and gives its path."""

    def save(content):
        path = tmp_path / "log [1]*'s"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
