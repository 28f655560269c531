"""`ranvier demo`."""

import tempfile
import threading
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path

import click

from ranvier.cli.models import train_in
from ranvier.cli.running import port_type
from ranvier.cli.shared import counted, say


@click.command()
@click.option(
    "--home",
    type=click.Path(file_okay=False, path_type=Path),
    help="An empty folder in which to keep the demo's workspace.  [default: a temporary one]",
)
@click.option("--patients", type=click.IntRange(min=100), default=300, show_default=True)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--port", type=port_type, default=0, help="The port.  [default: a free one]")
@click.option(
    "--rate",
    type=click.FloatRange(min=0, min_open=True),
    default=2,
    show_default=True,
    help="Live events a second.",
)
@click.option(
    "--events", type=click.IntRange(min=1), help="Stop after this many, instead of serving on."
)
@click.pass_obj
def demo(
    outer_home: Path | None,
    home: Path | None,
    patients: int,
    seed: int,
    port: int,
    rate: float,
    events: int | None,
) -> None:
    """Simulate a clinic, train on its past, and stream its last year through the API.

    The demo has a workspace of its own, and never uses your store or your Kafka.
    """
    from ranvier.services.demo import Clinic, demo_workspace
    from ranvier.services.http.server import Server
    from ranvier.services.http.service import build_service
    from ranvier.services.logs import configure_logging
    from ranvier.store import tokens

    configure_logging()
    with ExitStack() as stack:
        folder = home or outer_home
        if folder is None:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ranvier-demo-")))
        workspace = stack.enter_context(demo_workspace(folder.expanduser()))
        server = Server(build_service(lambda: workspace), "127.0.0.1", port)

        say(f"Simulating {counted(patients, 'patient')} in {workspace.home} ...")
        clinic = Clinic(patients, seed, workspace.home / "simulated-scans")
        say(
            f"Loaded {counted(clinic.load_past(workspace), 'event')} up to a year ago. Training ..."
        )
        train_in(workspace, "default", report=False)

        token = workspace.database.write(lambda tx: tokens.create(tx, "admin", "demo"))
        say(
            f"\nThe API is at {server.url}. Ctrl-C stops it. Try:\n"
            f"  curl -H 'Authorization: Bearer {token}' "
            f"{server.url}/v1/patients/{clinic.last_year[0].patient}/predictions\n"
        )

        failures: list[Exception] = []

        def stream() -> None:
            try:
                click.echo("Live events, and the two-year risk of confirmed worsening (simulated):")
                for line in islice(clinic.stream_last_year(server.url, token, rate), events):
                    click.echo(line)
            except Exception as error:
                if not server.is_stopping:  # after Ctrl-C, requests fail as they should
                    failures.append(error)
                    server.stop()
                return
            if events:
                server.stop()
            else:
                say("That was the whole year. The API stays up until Ctrl-C.")

        threading.Thread(target=stream, daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.run()
        if failures:
            raise failures[0]
