"""`ranvier evaluate`."""

from pathlib import Path

import click

from ranvier.cli.shared import counted, home_option, open_workspace, progress_bars, say


@click.command()
@home_option
@click.argument("table", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--label", required=True, metavar="COLUMN", help="The outcome, with two values.")
@click.option(
    "--positive",
    metavar="VALUE",
    help="The label's value for the event.  [default: yes, true, 1 beside 0, or the rarer]",
)
@click.option("--keep", multiple=True, metavar="COLUMN", help="Use it despite the leak guard.")
@click.option("--drop", multiple=True, metavar="COLUMN", help="Do not predict from it.")
@click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Subgroups.  [default: any of sex, gender, age, course, edss and site]",
)
@click.option(
    "--map",
    "mapping_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A mapping file, whose [file] section gives the encoding or the marks for missing.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="Where the report and its tables go.  [default: evaluations/TABLE in the workspace]",
)
def evaluate(
    home: Path | None,
    table: Path,
    label: str,
    positive: str | None,
    keep: tuple[str, ...],
    drop: tuple[str, ...],
    by: tuple[str, ...],
    mapping_file: Path | None,
    out: Path | None,
) -> None:
    """Cross-validate a CSV TABLE with one row for each patient, and print its report's path.

    A column whose value or missingness alone reaches AUC 0.95 is left out as a leak. --keep,
    --drop and --by can be repeated. No model is saved.
    """
    from ranvier.feeds.mapping import Mapping, load_mapping
    from ranvier.models.summary import with_interval
    from ranvier.models.validation.plain_table import read_plain_table
    from ranvier.models.validation.table_report import evaluate_table
    from ranvier.reports.writing import write_report

    mapping = load_mapping(mapping_file) if mapping_file else Mapping()
    rows = read_plain_table(table, label, positive, mapping.file)
    if out is None:
        with open_workspace(home) as workspace:
            out = workspace.home / "evaluations" / table.stem
    with progress_bars() as add_bar:
        on_step = add_bar("Cross-validating", None).move_to
        found = evaluate_table(rows, keep=keep, drop=drop, by=by, on_step=on_step)
    for warning in found.warnings:
        say(f"Warning: {warning}")
    used = sum(each.is_used for each in found.screened)
    say(
        f"{rows.label} = {rows.positive} in {rows.event.sum():,} of {len(rows.event):,} labelled "
        f"patients. Cross-validated on {used} of {counted(len(found.screened), 'column')}:"
    )
    for predictor, scores in found.scores.items():
        say(f"  {predictor:<20} AUC {with_interval(scores.auc)}")
    click.echo(write_report(found.report, out))
