"""Runs the `sh` blocks of each guide against a fresh service.

After a command, `# prints TEXT` and `# never TEXT` say what its output must and must not hold.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

GUIDES = sorted(Path(__file__).parent.parent.glob("docs/guides/*.md"))
CLAIMS = re.compile(r"((?:^# (?:prints|never) .*\n)+)", re.MULTILINE)
COMMANDS = f"""
python() {{ '{sys.executable}' "$@"; }}
driftrec() {{ python -m driftrec "$@"; }}
"""


@pytest.mark.parametrize("guide", GUIDES, ids=lambda guide: guide.stem)
def test_a_guide_does_what_it_says(guide, start_service, tmp_path):
    blocks = re.findall(r"^```sh\n(.*?)^```", guide.read_text(), re.MULTILINE | re.DOTALL)
    parts = [part for block in blocks for part in [*CLAIMS.split(block), ""]]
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
