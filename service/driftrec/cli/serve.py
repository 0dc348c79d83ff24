from pathlib import Path
from typing import Annotated

from typer import Option


def serve(
    host: Annotated[str | None, Option(help="[default: 127.0.0.1]")] = None,
    port: Annotated[int | None, Option(help="[default: 8000]")] = None,
    model: Annotated[
        str | None,
        Option(
            metavar="SPEC", help="Leave it out to keep the stored one; a new one is built first."
        ),
    ] = None,
    data_dir: Annotated[
        Path | None, Option(help="The embedded store's folder.  [default: ./driftrec-data]")
    ] = None,
    redis_url: Annotated[str | None, Option(help="Keep the log and snapshots in Redis.")] = None,
    redis_prefix: Annotated[str | None, Option(help="Of this service's Redis keys.")] = None,
    workers: Annotated[int | None, Option(help="Processes on the port; needs Redis.")] = None,
    no_auth: Annotated[
        bool, Option("--no-auth", help="Listen beyond loopback without keys.")
    ] = False,
) -> None:
    """Run the service.

    Each option is also a variable, such as DRIFTREC_REDIS_URL.
    """
    from driftrec.api.server import serve as run_service
    from driftrec.runtime.settings import load_settings

    settings = load_settings(
        host=host,
        port=port,
        model=model,
        data_dir=data_dir,
        redis_url=redis_url,
        redis_prefix=redis_prefix,
        workers=workers,
        no_auth=no_auth or None,
    )
    run_service(settings)
