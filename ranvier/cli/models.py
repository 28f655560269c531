"""`ranvier train` and `ranvier models`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ranvier.cli.shared import (
    finish_scans,
    home_option,
    open_workspace,
    progress_bars,
    rescore,
    say,
)

if TYPE_CHECKING:
    from ranvier.models.model import Model
    from ranvier.services.workspace import Workspace

_wait_option = click.option(
    "--wait/--no-wait",
    default=True,
    help="Rescore the stored history now, or leave that to a running service or worker.",
)


@click.command()
@home_option
@click.option(
    "--recipe",
    default="default",
    metavar="NAME_OR_FILE",
    help="A TOML file with other outcome rules, horizons or features.  [default: default]",
)
@click.option(
    "--report/--no-report",
    default=True,
    help="Then write the full evaluation, which can take longer than the training.",
)
def train(home: Path | None, recipe: str, report: bool) -> None:
    """Fit, cross-validate and save a model on the workspace's cohort.

    An outcome's first model goes live and scores the stored history. Later ones wait for
    `ranvier models promote`.
    """
    with open_workspace(home) as workspace:
        train_in(workspace, recipe, report=report)


def train_in(workspace: "Workspace", recipe_name: str, *, report: bool) -> None:
    from ranvier.models.recipes import load_recipe
    from ranvier.services.training import train_and_register, write_model_report

    recipe = load_recipe(recipe_name)
    finish_scans(workspace)
    with progress_bars() as add_bar:
        reading, fitting = add_bar("Features and outcomes", None), add_bar("Cross-validating", None)
        trained = train_and_register(workspace, recipe, reading.move_to, fitting.move_to)
    _print_summary(trained.model)
    _go_live_if_first(workspace, trained.model)
    if report:
        with progress_bars() as add_bar:
            bar = add_bar("Validating and reporting", None)
            path = write_model_report(workspace, trained, bar.move_to)
        say(f"The full evaluation is in {path}")


def _go_live_if_first(workspace: "Workspace", model: "Model") -> None:
    from ranvier.imaging.extra import MissingExtraError
    from ranvier.services.promotion import SimulatedModelError, promote
    from ranvier.store import registry

    try:
        promote(workspace, model, replace=False)
    except (SimulatedModelError, MissingExtraError) as error:
        say(f"Saved, but not live: {error}.")
        return
    with workspace.database.read() as transaction:
        versions = registry.live(transaction).versions
    live = [outcome for outcome in model.outcomes if versions[outcome] == model.version]
    if live:
        say(f"Model {model.version} is live for {', '.join(live)}.")
    if len(live) < len(model.outcomes):
        say(
            f"An earlier model is still live. To replace it: ranvier models promote {model.version}"
        )
    rescore(workspace)


@click.group()
def models() -> None:
    """Look after trained models: which is live, and how it gets there."""


@models.command("list")
@home_option
def list_(home: Path | None) -> None:
    """List the models, oldest first, with the outcomes that each is live for."""
    from ranvier.schemas.dates import timestamp_of
    from ranvier.store import registry, shadow

    with open_workspace(home) as workspace, workspace.database.read() as transaction:
        live, trained = registry.live(transaction).versions, registry.registered(transaction)
        in_shadow = shadow.version(transaction)
    for version, at_us in trained.items():
        outcomes = ", ".join(outcome for outcome in live if live[outcome] == version)
        state = f"live for {outcomes}" if outcomes else "not live"
        state += ", in shadow" if version == in_shadow else ""
        click.echo(f"{version}  {timestamp_of(at_us)[:19]}Z  {state}")
    if not trained:
        say("There is no model yet; `ranvier train` fits one.")


@models.command()
@home_option
@click.argument("version")
def show(home: Path | None, version: str) -> None:
    """Print a model's cross-validated scores again."""
    with open_workspace(home) as workspace:
        _print_summary(_registered(workspace, version))


@models.command("promote")
@home_option
@click.argument("version")
@_wait_option
def promote_(home: Path | None, version: str, wait: bool) -> None:
    """Put a model live for all its outcomes, and rescore the stored history.

    Running services and workers change over at their next batch. If the rescore is interrupted,
    they finish it, and so does the same command.
    """
    from ranvier.services.promotion import promote

    with open_workspace(home) as workspace:
        model = _registered(workspace, version)
        promote(workspace, model, replace=True)
        say(f"Model {version} is live for {', '.join(model.outcomes)}.")
        _follow_with_history(workspace, wait)


@models.command()
@home_option
@_wait_option
def rollback(home: Path | None, wait: bool) -> None:
    """Put back the models that the last promotion replaced. Repeat it to go further back."""
    from ranvier.services.rollback import roll_back

    with open_workspace(home) as workspace:
        for outcome, version in roll_back(workspace).items():
            say(f"Model {version} is live again for {outcome}.")
        _follow_with_history(workspace, wait)


@models.command("shadow")
@home_option
@click.argument("version", required=False)
@click.option("--off", is_flag=True, help="Stop, instead of naming a model.")
@_wait_option
def shadow_(home: Path | None, version: str | None, off: bool, wait: bool) -> None:
    """Score the history and the stream with a second model, and publish nothing.

    `ranvier export predictions --shadow` gives its risks.
    """
    from ranvier.services.shadowing import catch_up, start_shadowing, stop_shadowing

    if off == (version is not None):
        raise click.UsageError("give either a VERSION or --off")
    with open_workspace(home) as workspace:
        if version is None:
            stop_shadowing(workspace)
            say("No model is in shadow.")
            return
        start_shadowing(workspace, _registered(workspace, version).version)
        say(f"Model {version} is in shadow.")
        with progress_bars() as add_bar:
            bar = add_bar("Scoring the stored history", None)
            for done in catch_up(workspace) if wait else ():
                bar.advance(done)


def _follow_with_history(workspace: "Workspace", wait: bool) -> None:
    if wait:
        rescore(workspace)
    else:
        runner = "worker" if workspace.settings.brokers else "serve"
        say(f"The stored history is rescored while `ranvier {runner}` runs.")


@models.command("import")
@home_option
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def import_(home: Path | None, file: Path) -> None:
    """Copy in a model FILE, under its own name, from `ranvier models export` or a workspace.

    As after training, it goes live for the outcomes that have no model yet.
    """
    from ranvier.services.promotion import import_model

    with open_workspace(home) as workspace:
        _go_live_if_first(workspace, import_model(workspace, file))


@models.command("export")
@home_option
@click.argument("version")
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
def export_(home: Path | None, version: str, folder: Path) -> None:
    """Write a model and its CNN into FOLDER, and print the file for `ranvier models import`."""
    from ranvier.services.transfer import export_model

    with open_workspace(home) as workspace:
        click.echo(export_model(workspace, _registered(workspace, version), folder))


@models.command("validate")
@home_option
@click.argument("version")
def validate_(home: Path | None, version: str) -> None:
    """Judge a model from elsewhere, as it is, on this workspace's cohort."""
    from ranvier.cli.validation import lines_of
    from ranvier.models.recalibration import validate
    from ranvier.services.transfer import cohort_to_judge

    with open_workspace(home) as workspace:
        model = _registered(workspace, version)
        finish_scans(workspace)
        cohort, is_simulated = cohort_to_judge(workspace, model)
    click.echo("\n".join(lines_of(validate(model, cohort), is_simulated=is_simulated)))


@models.command("recalibrate")
@home_option
@click.argument("version")
def recalibrate_(home: Path | None, version: str) -> None:
    """Save a copy of a model whose risks are fitted to this workspace's cohort.

    It keeps the model's scores, and waits for `ranvier models promote`.
    """
    from ranvier.models.recalibration import recalibrate
    from ranvier.services.promotion import register
    from ranvier.services.transfer import cohort_to_judge

    with open_workspace(home) as workspace:
        model = _registered(workspace, version)
        finish_scans(workspace)
        cohort, is_simulated = cohort_to_judge(workspace, model)
        model = recalibrate(model, cohort, is_simulated=is_simulated)
        register(workspace, model)
    _print_summary(model)
    say(f"Saved. To put it live: ranvier models promote {model.version}")


def _registered(workspace: "Workspace", version: str) -> "Model":
    from ranvier.store import registry

    with workspace.database.read() as transaction:
        if version not in registry.registered(transaction):
            raise click.ClickException(f"there is no model {version!r} (see `ranvier models list`)")
    return workspace.model(version)


def _print_summary(model: "Model") -> None:
    from rich.console import Console

    from ranvier.models.summary import summary

    Console().print(summary(model))
