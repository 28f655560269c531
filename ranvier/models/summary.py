"""What `ranvier train` prints. Everything is `Text`, so no name is ever read as markup."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ranvier.models.evaluation import CnnEvaluation, Estimate, Performance
from ranvier.models.model import FittedOutcome, Model
from ranvier.models.recipes import in_years

_KEY = (
    "Scores are cross-validated by patient and weighted for censoring, with 95% intervals. "
    "Higher AUC and lower Brier are better. Calibration slope and observed/expected (O/E) "
    "should be near 1."
)


def summary(model: Model) -> RenderableType:
    parts: list[RenderableType] = [*_heading(model)]
    for name, outcome in model.outcomes.items():
        parts += [Text(), *_outcome(name, outcome)]
    if model.description.cnn_evaluation:
        parts += [Text(), *_cnn(model.recipe.cnn, model.description.cnn_evaluation)]
    if model.left_out:
        parts += [Text(), *(Text(sentence, "yellow") for sentence in model.left_out)]
    return Group(*parts, Text(), Text(_KEY, "dim"))


def _heading(model: Model) -> Iterator[Text]:
    source, about = model.provenance, model.description
    yield Text(
        f"Model {model.version}: recipe {model.recipe.name}, {len(model.features)} features", "bold"
    )
    yield Text(
        f"Trained on {source.patients:,} {'simulated ' if source.simulated else ''}patients and "
        f"{source.events:,} events, {source.first_date} to {source.last_date}."
    )
    if about.landmarks_drawn < about.landmarks_offered:
        yield Text(
            f"{about.landmarks_drawn:,} of {about.landmarks_offered:,} landmarks were drawn at "
            "random, and the counts below are of those."
        )
    if about.median_visit_gap_days is not None:
        yield Text(f"Visits are a median {about.median_visit_gap_days} days apart.")
    if source.simulated:
        yield Text("These results are simulated and say nothing about real patients.", "yellow")


def _outcome(name: str, outcome: FittedOutcome) -> Iterator[RenderableType]:
    evaluation = outcome.evaluation
    yield Text.assemble(
        (name, "bold"),
        f": {outcome.learner}, {evaluation.patients:,} patients, "
        f"{evaluation.landmarks:,} landmarks",
    )
    for horizon in evaluation.horizons:
        yield Text(
            f"  {in_years(horizon.horizon_years)}: risk {horizon.observed_risk:.1%}, "
            f"{horizon.patients_with_event:,} patients with the event, "
            f"{horizon.lost_share:.0%} lost to follow-up"
        )
    table = Table(box=None, pad_edge=False)
    for heading in ("  Years", "Predictor", "AUC", "Brier", "Slope", "O/E"):
        table.add_column(heading, overflow="fold")
    for horizon in evaluation.horizons:
        table.add_row(f"  {horizon.horizon_years}", "model", *_cells(horizon.model))
        table.add_row("", "EDSS history", *_cells(horizon.edss_history), style="dim")
        table.add_row("", "base rate", *_cells(horizon.base_rate), style="dim")
    yield table
    if weak := [str(each.horizon_years) for each in evaluation.horizons if each.is_weak]:
        yield Text(
            f"  No better than the base rate in Brier score at year {', '.join(weak)}.", "yellow"
        )


def _cnn(architecture: str, evaluation: CnnEvaluation) -> Iterator[Text]:
    yield Text.assemble(
        ("CNN", "bold"),
        f": {architecture}, {evaluation.patients:,} patients, {evaluation.scans:,} scans",
    )
    yield Text(f"  AUC for worsening within {in_years(evaluation.horizon_years)}, given a mask:")
    yield Text(f"  CNN alone            {with_interval(evaluation.auc)}")
    yield Text(f"  lesion volume alone  {with_interval(evaluation.lesion_volume_auc)}", "dim")


def _cells(scores: Performance) -> list[str]:
    return [
        with_interval(scores.auc),
        "-" if scores.brier is None else f"{scores.brier.value:.4f}",
        with_interval(scores.calibration_slope),
        "-"
        if scores.observed_over_expected is None
        else f"{scores.observed_over_expected.value:.2f}",
    ]


def with_interval(estimate: Estimate | None) -> str:
    if estimate is None:
        return "-"
    if estimate.low == estimate.high:
        return f"{estimate.value:.2f}"
    return f"{estimate.value:.2f} ({estimate.low:.2f}, {estimate.high:.2f})"
