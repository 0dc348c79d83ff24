from types import SimpleNamespace

import pytest

from driftrec.cli import run


@pytest.fixture
def driftrec(capsys, monkeypatch, tmp_path):
    """Runs a command in this process and a scratch folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)
    for name in "URL", "API_KEY", "ADMIN_KEY", "EVENT_WEIGHTS":
        monkeypatch.delenv(f"DRIFTREC_{name}", raising=False)

    def command(*arguments, status=0):
        actual = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert actual == status, err
        return SimpleNamespace(out=out, err=err)

    return command
