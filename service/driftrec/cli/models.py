from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from driftrec.cli.flags import AsJson, Url
from driftrec.cli.terminal import print_json, print_table, progress_bars, say
from driftrec.errors import DriftrecError

models = Typer()
Name = Annotated[
    str, Argument(metavar="NAME", help="`default` answers unless a list names another.")
]


@models.callback(invoke_without_command=True)
def describe_kinds(
    context: Context,
    as_json: AsJson = False,
    compile_all: Annotated[
        bool, Option("--compile", help="Compile them now, so that no later start has to.")
    ] = False,
) -> None:
    """List the kinds of model with their parameters, or manage a service's models."""
    if context.invoked_subcommand:
        return
    from driftrec.kernels.self_check import check_vector_operations
    from driftrec.models import DEFAULT_MODEL, MODELS
    from driftrec.runtime.warm_up import compile_every_model

    if compile_all:
        check_vector_operations()
        say("Compiling every model that a service can run, which takes a minute or two.")
        compile_every_model()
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


@models.command()
def status(url: Url = None, as_json: AsJson = False) -> None:
    """Show a service's models, their builds and their live NDCG."""
    import msgspec

    from driftrec.client import Client

    with Client(url, retries=2) as client:
        found = client.models()
    if as_json:
        print_json({"models": msgspec.to_builtins(found)})
        return
    print_table(
        ["name", "spec", "state", "live NDCG>", "error"],
        (
            (
                model.name,
                model.spec,
                f"building, {model.progress:.0%}" if model.state == "building" else model.state,
                "" if model.online_ndcg is None else f"{model.online_ndcg:.4f}",
                model.error or "",
            )
            for model in found
        ),
    )


@models.command()
def build(name: Name, spec: Annotated[str, Argument(metavar="SPEC")], url: Url = None) -> None:
    """Build a model from a service's events, and wait until it answers."""
    from driftrec.client import Client

    with Client(url) as client, progress_bars("Building") as advance:
        events = client.stats()["events"]
        spec = client.put_model(name, spec).spec
        found = client.wait_for_builds(
            lambda model: advance(model.name, round(model.progress * events), events)
        )
    model = next((model for model in found if model.name == name), None)
    if model is None or model.serving != spec or model.error:
        raise DriftrecError((model and model.error) or f"somebody else has since changed {name}")
    print(f"{name} is now {spec}.")


@models.command()
def delete(name: Name, url: Url = None) -> None:
    """Drop one of a service's models."""
    from driftrec.client import Client

    with Client(url) as client:
        client.delete_model(name)
    print(f"There is no model {name} any more.")


def _range(field: dict[str, Any]) -> str:
    if "maximum" not in field:
        return ""
    low = f"{field['minimum']:g}" if "minimum" in field else f"above {field['exclusiveMinimum']:g}"
    return f"{low} to {field['maximum']:g}"
