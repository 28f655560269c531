"""What `ranvier models validate` prints."""

from collections.abc import Iterator

from ranvier.models.evaluation import Estimate
from ranvier.models.recalibration import Validation
from ranvier.models.recipes import in_years


def lines_of(validation: Validation, *, is_simulated: bool) -> Iterator[str]:
    for outcome, evaluation in validation.evaluations.items():
        yield f"{outcome}: {evaluation.patients:,} patients, {evaluation.landmarks:,} landmarks"
        for horizon in evaluation.horizons:
            years, model = horizon.horizon_years, horizon.model
            verdict = "no better" if horizon.is_weak else "better"
            yield (
                f"  {in_years(years)}: risk {horizon.observed_risk:.1%}, "
                f"{horizon.patients_with_event:,} patients with the event"
            )
            yield f"    AUC                {_shown(model.auc)}"
            yield f"    Brier score        {_shown(model.brier, 4)}, {verdict} than the base rate"
            yield f"    calibration slope  {_shown(model.calibration_slope)}"
            yield f"    observed/expected  {_shown(model.observed_over_expected)}"
    yield from validation.left_out
    yield "Scores are weighted for censoring, with 95% intervals from resampling patients."
    if is_simulated:
        yield "These results are simulated and say nothing about real patients."


def _shown(estimate: Estimate | None, decimals: int = 2) -> str:
    if estimate is None:
        return "-"
    value, low, high = (f"{x:.{decimals}f}" for x in (estimate.value, estimate.low, estimate.high))
    return f"{value} ({low}, {high})"
