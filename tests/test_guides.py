"""Runs the code in the guides and the Python page against a fresh service.

After a command, `# prints TEXT` and `# never TEXT` say what its output must and must not hold.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parent.parent / "docs"
GUIDES = sorted(DOCS.glob("guides/*.md"))
CLAIMS = re.compile(r"((?:^# (?:prints|never) .*\n)+)", re.MULTILINE)
COMMANDS = f"""
python() {{ '{sys.executable}' "$@"; }}
driftrec() {{ python -m driftrec "$@"; }}
"""


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_does_what_it_says(guide, start_service, tmp_path):
    parts = [part for block in code_blocks(guide, "sh") for part in [*CLAIMS.split(block), ""]]
    commands, claims = parts[::2], parts[1::2]
    environment = {key: x for key, x in os.environ.items() if not key.startswith("DRIFTREC_")}
    ran = subprocess.run(
        ["bash", "-ec", COMMANDS + "printf '\\0'\n".join(commands)],
        cwd=tmp_path,
        env=environment | {"DRIFTREC_URL": start_service().url},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    assert any(claims)
    for output, claimed in zip(ran.stdout.split("\0"), claims, strict=True):
        for verb, text in re.findall(r"# (\w+) (.*)", claimed):
            assert (text in output) == (verb == "prints"), (verb, text, output)


def test_the_python_page_runs(start_service, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DRIFTREC_URL", start_service().url)
    for block in code_blocks(DOCS / "python.md", "python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert all(text in printed for text in ("Plum jam", "trending", "item='jam'"))
