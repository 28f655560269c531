"""`ranvier serve`, `ranvier worker` and `ranvier topics`."""

from contextlib import suppress
from pathlib import Path

import click

from ranvier.cli.shared import counted, home_option, open_workspace, say

port_type = click.IntRange(0, 65535)


@click.command()
@home_option
@click.option("--port", type=port_type, help="The port; 0 picks a free one.  [default: 3000]")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option(
    "--imaging",
    is_flag=True,
    help="Serve only the CNN, for Kafka workers: on CUDA if it is there, and on the next port.",
)
def serve(home: Path | None, port: int | None, host: str | None, imaging: bool) -> None:
    """Serve the API and the metrics. With Kafka, this is also the workers' scorer.

    Everything but /livez and /readyz needs a token from `ranvier token create`. /openapi.json
    describes the routes.
    """
    from ranvier.imaging.extra import require
    from ranvier.services.http.server import Server
    from ranvier.services.logs import configure_logging

    if imaging:
        require("torch", "the imaging service")
        from ranvier.services.http.imaging_service import build_service
    else:
        from ranvier.services.http.service import build_service

    with open_workspace(home) as workspace:
        settings = workspace.settings
        configure_logging()
        if port is None:
            port = settings.port + 1 if imaging else settings.port
        server = Server(build_service(lambda: workspace), host or settings.host, port)
        mode = f"through Kafka at {settings.kafka_brokers}" if settings.brokers else "embedded"
        what = "the CNN of " if imaging else ""
        say(f"Serving {what}{workspace.home} on {server.url}, {mode}. Ctrl-C stops it.")
        with suppress(KeyboardInterrupt):
            server.run()


@click.command()
@home_option
def worker(home: Path | None) -> None:
    """Consume events from Kafka, and publish predictions and refusals.

    Needs kafka_brokers in the settings, and `ranvier serve` running as the scorer. Start several
    on one PostgreSQL store to share the partitions.
    """
    from ranvier.services.kafka.worker import run_worker
    from ranvier.services.logs import configure_logging

    with open_workspace(home) as workspace:
        configure_logging()
        run_worker(workspace)


@click.command()
@home_option
@click.option(
    "--accept-loss",
    is_flag=True,
    help="Where Kafka has dropped records that were never applied, go on from its oldest.",
)
def topics(home: Path | None, accept_loss: bool) -> None:
    """Create the Kafka topics that are missing, check them, and show the workers' lag."""
    from ranvier.services.kafka import progress
    from ranvier.services.kafka.topics import Topics, describe_logs, ensure_topics

    with open_workspace(home) as workspace:
        created = ensure_topics(workspace.settings)
        if accept_loss:
            say(f"Restarted {counted(progress.accept_loss(workspace), 'partition')}.")
        logs = describe_logs(workspace.settings).values()
        inputs = progress.checked_progress(workspace).values()
    for topic in Topics.of(workspace.settings):
        held = [log.end_offset - log.first_offset for log in logs if log.topic == topic]
        lags = [partition.lag for partition in inputs if partition.log.topic == topic]
        facts = [counted(len(held), "partition"), counted(sum(held), "record")]
        facts += [f"{sum(lags):,} waiting"] if lags else []
        click.echo(f"{topic}: {'created, ' if topic in created else ''}{', '.join(facts)}")
    for partition in inputs:
        if partition.is_lost:
            raise progress.RecordsLostError(partition.position)
