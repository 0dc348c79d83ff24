import json
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from driftrec.cli import flags
from driftrec.cli.terminal import print_table, progress_bars, say, say_how_log_was_read


def thesis(
    file: flags.LogPath,
    out: Annotated[
        Path, Option(file_okay=False, help="The folder for the plots and results.json.")
    ] = Path("thesis"),
    jobs: flags.Jobs = None,
    seed: flags.Seed = None,
    columns: flags.Columns = None,
    dates: flags.Dates = None,
    encoding: flags.Encoding = None,
    separator: flags.Separator = None,
    sheet: flags.Sheet = None,
) -> None:
    """Rerun the experiments of Kelen's thesis, chapter 4, on a log."""
    from driftrec.evaluation import ReplayOptions, extras
    from driftrec.evaluation.thesis import rerun
    from driftrec.kernels.jit import core_count
    from driftrec.logfile import read_log
    from driftrec.options import parse_options

    extras.require("matplotlib", "thesis")
    seed = parse_options(ReplayOptions, {"seed": seed}).seed
    with progress_bars("Reading the log and compiling the models") as advance:
        read = read_log(
            file, columns, dates=dates, encoding=encoding, separator=separator, sheet=sheet
        )
        out.mkdir(parents=True, exist_ok=True)
        chapters = rerun(read.log, out, seed, jobs or core_count(), advance)
    say_how_log_was_read(read.summary())
    (out / "results.json").write_text(json.dumps(chapters))
    for name, results in chapters.items():
        print_table([name, "NDCG@100>", "first tenth>", "last tenth>"], map(_row, results))
        print()
    say(f"The plots and results.json are in {out}.")


def _row(result: dict[str, Any]) -> list[str]:
    points = [point["ndcg"] for point in result["timeline"]]  # of equal numbers of events
    tenth = max(1, len(points) // 10)
    figures = (result["ndcg"], sum(points[:tenth]) / tenth, sum(points[-tenth:]) / tenth)
    return [result["model"], *(f"{figure:.4f}" for figure in figures)]
