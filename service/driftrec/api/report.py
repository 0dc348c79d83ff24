"""A replay's report as one HTML file, drawn by the code of the dashboard's race."""

import re
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

_MODULES = ("dom.js", "chart.js", "findings.js", "results.js")  # each after those that it imports
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Replay of {name}</title>
<link rel="icon" href="data:,">
<style>{style}</style>
</head>
<body>
<header class="masthead">
<h1>Replay of <bdi>{name}</bdi></h1>
</header>
<main class="card"><noscript>This report needs JavaScript.</noscript></main>
<script id="report" type="application/json">{report}</script>
<script type="module">
{script}
find("main").append(resultsView(JSON.parse(find("#report").textContent)));
</script>
</body>
</html>
"""


def _asset(name: str) -> str:
    return files("driftrec").joinpath("api", "dashboard", name).read_text(encoding="utf-8")


def blank_report() -> str:
    """The page with `{{name}}` and `{{report}}` left in it. The race fills these in too."""
    return _PAGE.format(
        name="{{name}}",
        report="{{report}}",
        style=_asset("base.css") + _asset("tables.css"),
        script="".join(_IMPORT.sub("", _asset(module)) for module in _MODULES),
    )


def write_report(report: dict[str, Any], log_name: str, path: Path) -> None:
    # A column's name could otherwise end the script element.
    data = msgspec.json.encode(report).decode().replace("<", r"\u003c")
    parts = {"name": escape(log_name), "report": data}
    page = re.sub(r"{{(name|report)}}", lambda blank: parts[blank[1]], blank_report())
    path.write_text(page, encoding="utf-8", errors="replace")  # a file's name may not be UTF-8
