"""`ranvier study`."""

from pathlib import Path

import click

from ranvier.cli.shared import (
    counted,
    finish_scans,
    home_option,
    open_workspace,
    progress_bars,
    say,
)
from ranvier.studies.catalogue import STUDIES

_QUESTIONS = "\b\n" + "\n".join(f"{name:<12} {entry.question}" for name, entry in STUDIES.items())


@click.command(epilog=_QUESTIONS)
@home_option
@click.argument("name", type=click.Choice(list(STUDIES)), metavar="NAME")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Where the report and its tables go.  [default: studies/NAME in the workspace]",
)
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0, show_default=True)
@click.option("--quick", is_flag=True, help="Fewer repeats and a smaller search than the paper's.")
@click.option("--shuffle", is_flag=True, help="Deal the outcomes out at random, as a control.")
@click.option(
    "--epochs",
    type=click.IntRange(min=1),
    help="For law2019-cnn, how long each network trains.  [default: 350, or 1 with --quick]",
)
def study(
    home: Path | None,
    name: str,
    out: Path | None,
    seed: int,
    quick: bool,
    shuffle: bool,
    epochs: int | None,
) -> None:
    """Run a published protocol on the workspace's cohort, and print the path of its report.

    The report is one HTML file, with each table beside it as CSV. No model is saved.
    """
    from ranvier.reports.writing import write_report
    from ranvier.services.studies import run_study
    from ranvier.studies.protocol import Options, Progress

    if epochs and not STUDIES[name].network:
        raise click.UsageError(f"{name} trains no network, so it takes no --epochs")
    options = Options(seed=seed, shuffle=shuffle, quick=quick, epochs=epochs)
    with open_workspace(home) as workspace:
        folder = out or workspace.home / "studies" / name
        # A folder that cannot be made should stop the study before its work, not after.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        finish_scans(workspace)
        with progress_bars() as add_bar:
            progress = Progress(add_bar(f"Running {name}", None).move_to, say)
            findings = run_study(workspace, STUDIES[name], options, progress)
    patients = "simulated patient" if findings.report.simulated else "patient"
    say(f"{options.description} Cross-validated on {counted(findings.patients, patients)}:")
    for model, auc in findings.aucs.items():
        say(f"  AUC {auc:.3f}  {model}")
    click.echo(write_report(findings.report, folder))
