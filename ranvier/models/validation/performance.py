"""The tables and figures that judge a set of predictions, at each of its horizons."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ranvier.clinical.series import Floats
from ranvier.models.evaluation import Estimate
from ranvier.models.held_out import BASE_RATE, Predictions
from ranvier.models.validation import curves
from ranvier.reports import plots
from ranvier.reports.document import Block, Cell, Column, Figure, Note, Table

ByOutcome = Mapping[str, Predictions]
"""Keyed by what is predicted, such as "worsening at 2 years"."""

READING_SCORES = (
    "AUC is the chance that a patient with the event is ranked above one without it. AUC-PR is "
    "the average precision, which is the event rate for a predictor with no skill. A lower Brier "
    "score is better. The calibration slope and observed/expected (O/E) should be near 1: a slope "
    "below 1 means that the risks are too extreme, and O/E below 1 that they are too high. "
    "Brackets and bands are 95% intervals from resampling patients, with the fits held fixed."
)


def score_table(name: str, caption: str, outcomes: ByOutcome) -> Table:
    rows: list[list[Cell]] = []
    for outcome, predictions in outcomes.items():
        for predictor, risks in predictions.risks.items():
            found = predictions.performance(predictor)
            precision = predictions.horizon.average_precision(risks)
            calibration = found.calibration_slope, found.observed_over_expected
            rows.append([outcome, predictor, found.auc, precision, found.brier, *calibration])
    columns = [Column("AUC", ".2f"), Column("AUC-PR", ".2f"), Column("Brier", ".3f")]
    columns += [Column("Slope", ".2f"), Column("O/E", ".2f")]
    return Table(name, caption, ["Outcome", "Predictor", *columns], rows)


def weak_note(outcome: str) -> Note:
    return Note(f"For {outcome}, the Brier score is no better than the base rate's.")


def calibration_and_benefit(name: str, outcomes: ByOutcome) -> Iterator[Block]:
    """Two figures for each outcome. The numbers behind them are saved, but not shown."""
    calibration: list[list[Cell]] = []
    benefit: list[list[Cell]] = []
    for outcome, predictions in outcomes.items():
        horizon = predictions.horizon
        rivals = {key: risks for key, risks in predictions.risks.items() if key != BASE_RATE}
        points = {key: curves.calibration_curve(horizon, risks) for key, risks in rivals.items()}
        if any(points.values()):
            yield Figure(f"Calibration: {outcome}.", _calibration_plot(points))
        calibration += [[outcome, key, *point] for key in points for point in points[key]]

        # Beyond the highest risks every curve lies flat at zero.
        highest = np.clip(np.quantile(predictions.model_risks, 0.99), 0.1, 0.9)
        thresholds = np.arange(1, round(100 * highest) + 1) / 100
        rivals["Act on everyone"] = np.ones(len(predictions.folds))
        gains = {key: curves.net_benefit(horizon, rivals[key], thresholds) for key in rivals}
        plot = _decision_plot(thresholds, gains, horizon.observed_risk)
        yield Figure(f"Decision curve: {outcome}.", plot)
        benefit += [
            [outcome, key, *pair]
            for key in gains
            for pair in zip(thresholds, gains[key], strict=True)
        ]
    columns = ["Outcome", "Predictor", "Patients", "Predicted risk", "Observed risk"]
    yield Table(f"{name}_calibration", "The calibration curves", columns, calibration, shown=False)
    columns = ["Outcome", "Predictor", "Threshold", "Net benefit"]
    yield Table(f"{name}_net_benefit", "The decision curves", columns, benefit, shown=False)


def enrichment_table(name: str, outcomes: ByOutcome) -> Table:
    rows: list[list[Cell]] = [
        [outcome, *row]
        for outcome, predictions in outcomes.items()
        for row in curves.enrichment(predictions.horizon, predictions.model_risks)
    ]
    caption = (
        f"Trial enrichment: two equal arms, to detect a {curves.RISK_REDUCTION:.0%} lower risk "
        f"with {curves.POWER:.0%} power at two-sided {curves.ALPHA:.0%}, before drop-out. "
        "It assumes that the treatment's relative effect is the same at every risk."
    )
    shares = (Column(each, ".0%") for each in ("Risk at least", "Eligible", "Observed risk"))
    sizes: list[str | Column] = ["To enrol", "To screen", Column("Trial smaller by", ".0%")]
    return Table(f"{name}_enrichment", caption, ["Outcome", *shares, *sizes], rows)


def _calibration_plot(points: Mapping[str, Sequence[curves.CalibrationPoint]]) -> str:
    series = [
        _line(key, np.array([p.predicted for p in its]), [p.observed for p in its], markers=True)
        for key, its in points.items()
        if its
    ]
    highest = max(max(p.predicted, p.observed.high) for its in points.values() for p in its)
    limits = (0, min(1.01, 1.05 * highest))
    series.append(plots.Line("Perfect calibration", limits, limits, reference=True))
    return plots.lines(series, "Predicted risk", "Observed risk", x_limits=limits, y_limits=limits)


def _decision_plot(
    thresholds: Floats, gains: Mapping[str, Sequence[Estimate | None]], observed_risk: float
) -> str:
    *rivals, everyone = (_line(key, thresholds, values) for key, values in gains.items())
    references = [
        plots.Line(everyone.label, thresholds, everyone.y, reference=True),
        plots.Line("Act on no one", thresholds, np.zeros(len(thresholds)), reference=True),
    ]
    limits = (-0.2 * observed_risk, 1.15 * observed_risk)
    return plots.lines([*rivals, *references], "Risk threshold", "Net benefit", y_limits=limits)


def _line(
    label: str, x: Floats, values: Sequence[Estimate | None], *, markers: bool = False
) -> plots.Line:
    y, low, high = np.array([(e.value, e.low, e.high) if e else [np.nan] * 3 for e in values]).T
    return plots.Line(label, x, y, (low, high), markers)
