from typing import Annotated, Any

from typer import Option

from driftrec.cli.flags import AsJson
from driftrec.cli.terminal import print_json, print_table, say


def models(
    as_json: AsJson = False,
    compile_all: Annotated[
        bool, Option("--compile", help="Compile them now, so that no later start has to.")
    ] = False,
) -> None:
    """List the models, their parameters and defaults."""
    from driftrec.engine import warm_up
    from driftrec.models import DEFAULT_MODEL, MODELS

    if compile_all:
        for name in (name for name, model in MODELS.items() if model.online):
            say(f"Compiling {name}")
            warm_up(name)
        return
    if as_json:
        print_json({name: model.params().model_dump() for name, model in MODELS.items()})
        return
    for name, model in MODELS.items():
        note = " (the default)" if name == DEFAULT_MODEL else "" if model.online else " (batch)"
        print(f"{name}{note}: {model.summary}\n")
        if fields := model.params.model_json_schema()["properties"]:
            rows = (
                (key, str(field["default"]).lower(), _range(field), field["description"])
                for key, field in fields.items()
            )
            print_table(["parameter", "default", "range", "meaning"], rows)
            print()
    print("A SPEC is a name with any changed parameters: mf:factors=32,negatives=50")


def _range(field: dict[str, Any]) -> str:
    if "maximum" not in field:
        return ""
    low = f"{field['minimum']:g}" if "minimum" in field else f"above {field['exclusiveMinimum']:g}"
    return f"{low} to {field['maximum']:g}"
