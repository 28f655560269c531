"""The command line.

Commands import what they need when they run, so that `--help` does not wait for NumPy.
"""

import gc
import os
import signal
import sys
from pathlib import Path

import click

from ranvier.cli import (
    demo,
    evaluate,
    explain,
    export,
    ingest,
    models,
    mri,
    running,
    simulate,
    study,
    workspace,
)
from ranvier.cli.shared import say
from ranvier.schemas.errors import RanvierError


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ranvier")
@click.option("--home", type=click.Path(file_okay=False, path_type=Path), hidden=True)
@click.pass_context
def ranvier(context: click.Context, home: Path | None) -> None:
    """Multiple sclerosis progression risks, updated at every visit, relapse and scan.

    Try `ranvier demo`. With your own data: `ingest`, then `train`, then `export predictions` or
    `serve`. Research software, not a medical device.

    Exit status: 0 success, 1 failure, 2 wrong usage, 3 some input was refused.
    """
    context.obj = home


for command in (
    demo.demo,
    workspace.init,
    workspace.token,
    ingest.ingest,
    models.train,
    models.models,
    evaluate.evaluate,
    running.serve,
    running.worker,
    running.topics,
    simulate.simulate,
    study.study,
    export.export,
    explain.explain,
    mri.mri,
):
    ranvier.add_command(command)


def main() -> None:
    # Unwind on SIGTERM as on Ctrl-C, so that stores close and temporary folders go.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # A batch holds tens of thousands of objects and no cycles. At the default threshold, searching
    # them for garbage takes a sixth of the time.
    gc.set_threshold(100_000)
    try:
        ranvier(prog_name="ranvier")
    except Exception as error:
        if os.environ.get("RANVIER_DEBUG"):
            raise
        say(f"Error: {_explained(error)}")
        sys.exit(1)


def _explained(error: Exception) -> str:
    from ranvier.services.logs import describe

    if isinstance(error, RanvierError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return (
        f"this is a fault in Ranvier.\n{describe(error)}\nThe error's message is hidden because "
        "it may quote patient data; RANVIER_DEBUG=1 shows it."
    )
