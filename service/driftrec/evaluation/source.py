"""From a user's file or table to a replay's report."""

from collections.abc import Sequence
from typing import Any

from driftrec.evaluation.catalogue import described
from driftrec.evaluation.options import ReplayOptions
from driftrec.evaluation.passes import Progress
from driftrec.evaluation.replay import replay_log
from driftrec.logfile import ReadOptions, Source, read_log
from driftrec.models import parse_spec
from driftrec.options import parse_options


def replay(
    source: Source,
    models: str | Sequence[str] = (),
    *,
    items: Source | None = None,
    progress: Progress | None = None,
    max_bytes: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Score models on a log: a path, or a pandas, Polars or Arrow table.

    `items` is a catalogue for it. `options` are those of `driftrec replay`, such as `k`,
    `protocol` and `columns`, and the result is the report that its `--json` prints.
    """
    reading = {name: options.pop(name) for name in ReadOptions.model_fields if name in options}
    specs = [models] if isinstance(models, str) else list(models)
    for spec in specs:
        parse_spec(spec)  # a slip should not wait for a large file
    settings = parse_options(ReplayOptions, {"models": specs, **options})
    file = read_log(source, max_bytes=max_bytes, **reading)
    log = described(file.log, items, reading, max_bytes)
    report = replay_log(log, settings, progress)
    return {**report, "log": report["log"] | file.summary()}
