"""`ranvier export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ranvier.cli.shared import counted, home_option, open_workspace, progress_bars, say

if TYPE_CHECKING:
    from ranvier.models.model import Model
    from ranvier.services.exports import Exports, Table

_BY_RECIPE = ("outcomes", "episodes", "features")
_TABLES = (
    "predictions",
    "outcomes",
    "episodes",
    "features",
    "visits",
    "scans",
    "rejected",
    "notices",
)


@click.command()
@home_option
@click.argument("what", type=click.Choice(_TABLES), metavar="WHAT")
@click.option(
    "--format", "format_", type=click.Choice(["csv", "jsonl"]), default="csv", show_default=True
)
@click.option(
    "--reasons", is_flag=True, help="Predictions: also those with no risk, each with its reason."
)
@click.option(
    "--history", is_flag=True, help="Predictions: all ever issued, superseded and withdrawn too."
)
@click.option(
    "--shadow", "of_shadow", is_flag=True, help="Predictions: those of the shadow model instead."
)
@click.option(
    "--recipe",
    metavar="NAME_OR_FILE",
    help="Outcomes, episodes and features: follow this recipe instead of the live models'.",
)
def export(
    home: Path | None,
    what: str,
    format_: str,
    reasons: bool,
    history: bool,
    of_shadow: bool,
    recipe: str | None,
) -> None:
    """Write a table to standard output, in a fixed order. WHAT is one of:

    \b
    predictions  the current risk of each outcome at each landmark
    outcomes     what followed each landmark
    episodes     each confirmed worsening (RAW or PIRA) and improvement
    features     every feature at each landmark
    visits       each visit, after corrections and merges
    scans        what was computed from each scan's files, or why not
    rejected     refused input, with its cause and place
    notices      conflicts, resends and other things worth a look
    """
    if (reasons or history) and what != "predictions":
        raise click.UsageError("--reasons and --history go with predictions")
    if recipe and what not in _BY_RECIPE:
        raise click.UsageError("--recipe goes with outcomes, episodes and features")

    from ranvier.feeds.writing import WRITERS
    from ranvier.services.exports import Exports
    from ranvier.services.patients import NO_MODEL
    from ranvier.store import imaging, patients, registry, shadow

    if of_shadow and (history or what != "predictions"):
        raise click.UsageError("--shadow goes with predictions, and a shadow keeps no history")
    with open_workspace(home) as workspace, workspace.database.read() as transaction:
        live = registry.live(transaction)
        if of_shadow and shadow.version(transaction) is None:
            raise click.ClickException("there is no shadow model (see `ranvier models shadow`)")
        shadow_behind = shadow.count_behind(transaction) if of_shadow else 0
        with progress_bars(shown=not sys.stdout.isatty()) as add_bar:
            bar = add_bar("Exporting", patients.count(transaction))
            exports = Exports(transaction, bar.advance, workspace.live_cnns(transaction))
            if what == "predictions":
                table = exports.predictions(
                    history=history, without_risk=reasons, of_shadow=of_shadow
                )
            elif what in _BY_RECIPE:
                table = _by_recipe(exports, what, recipe, workspace.live_models(live))
            else:
                table = getattr(exports, what)()
            output = click.get_text_stream("stdout", encoding="utf-8")
            WRITERS[format_](output, table.columns)(table.rows)
            output.flush()
        behind = patients.count(transaction, live.promotion)
        pending = imaging.count_pending(transaction)
    if pending and what in ("predictions", "features"):
        say(f"Note: imaging is pending for {counted(pending, 'scan')}; see `ranvier export scans`")
    if shadow_behind:
        say(
            f"Note: the shadow is behind on {counted(shadow_behind, 'patient')}; `ranvier models "
            "shadow` with its version catches up"
        )
    elif what == "predictions" and not live.versions and not of_shadow:
        say(f"Note: {NO_MODEL}")
    elif what == "predictions" and behind:
        say(
            f"Note: the rescore of {counted(behind, 'patient')} under the live model has not "
            "finished; `ranvier models promote` with its version finishes it"
        )


def _by_recipe(
    exports: "Exports", what: str, recipe_name: str | None, live: dict[str, "Model"]
) -> "Table":
    from ranvier.clinical.features import CNN_SCORE
    from ranvier.models.recipes import load_recipe
    from ranvier.schemas.rules import WorseningRule

    recipe = load_recipe(recipe_name or "default")
    rules = {name: outcome.rule for name, outcome in recipe.outcomes.items()}
    features = [name for name in recipe.features if name != CNN_SCORE]
    if recipe_name is None:
        rules |= {name: model.outcomes[name].rule for name, model in live.items()}
        features += [feature for model in live.values() for feature in model.inputs]
    if what == "features":
        return exports.features(also=features)
    if what == "outcomes":
        return exports.outcomes(rules)
    worsening = (rule for rule in rules.values() if isinstance(rule, WorseningRule))
    return exports.episodes(next(worsening, WorseningRule()))
