"""`ranvier explain`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ranvier.cli.shared import home_option, open_workspace

if TYPE_CHECKING:
    from ranvier.schemas.explanations import ExplainedOutcome, Reading, Reasons

_DRIVERS_SHOWN = 5


@click.command()
@home_option
@click.argument("patient")
@click.option("--date", metavar="YYYY-MM-DD", help="The landmark.  [default: the last]")
@click.option("--sequence", type=int, help="A superseded prediction's sequence.")
@click.option("--json", "as_json", is_flag=True, help="Every driver and reading, as the API gives.")
def explain(
    home: Path | None, patient: str, date: str | None, sequence: int | None, as_json: bool
) -> None:
    """Show what drives a patient's risks, and what lies outside the training range."""
    import msgspec

    from ranvier.services import explaining

    with open_workspace(home) as workspace:
        explanation = explaining.explain(workspace, patient, date, sequence)
    if as_json:
        click.echo(msgspec.json.encode(explanation))
        return
    click.echo(f"{explanation.patient} on {explanation.date}\n")
    for outcome in explanation.outcomes:
        click.echo("\n  ".join(_lines(outcome)) + "\n")
    click.echo(click.wrap_text(explanation.note))


def _lines(outcome: "ExplainedOutcome") -> Iterator[str]:
    from ranvier.models.recipes import in_years

    first = outcome.predictions[0]
    yield f"{outcome.outcome} (model {first.model})"
    if outcome.reasons is None:
        yield f"No risk: {first.reason}"
        return
    for p in outcome.predictions:
        warning = " (no better than the base rate)" if p.no_better_than_base_rate else ""
        yield f"{p.risk:.1%} within {in_years(p.horizon_years)}{warning}"
    if first.imaging_pending:
        yield "A scan's results are not yet used."
    yield from _drivers(outcome.reasons)
    for each in outcome.reasons.out_of_range:
        value, lowest, highest = (
            _amount(number, each.unit) for number in (each.value, each.lowest, each.highest)
        )
        yield f"Outside the training range: {each.label}: {value} (seen: {lowest} to {highest})"


def _drivers(reasons: "Reasons") -> Iterator[str]:
    yield "Log relative hazard against the median training patient:"
    for driver in reasons.drivers[:_DRIVERS_SHOWN]:
        yield f"{driver.contribution:+7.2f}  {_told(driver.label, driver.readings)}"
    rest = sum(driver.contribution for driver in reasons.drivers[_DRIVERS_SHOWN:])
    yield f"{rest + reasons.treatment_adjustment:+7.2f}  All else, with the treatment adjustment"
    if reasons.held_back:
        yield f"{reasons.held_back:+7.2f}  Held within the scores seen in training"


def _told(label: str, readings: list["Reading"]) -> str:
    """A variable by the reading that does most in its direction."""
    total = sum(reading.contribution for reading in readings)
    main = max(readings, key=lambda reading: reading.contribution * total)
    if main.value is None or main.reference is None:
        value = "not known"
    elif main.is_yes_or_no:
        value = "yes" if main.value else "no"
    else:
        value = f"{_amount(main.value, main.unit)} (median {_amount(main.reference, main.unit)})"
    return f"{'' if main.label.startswith(label) else f'{label}. '}{main.label}: {value}"


def _amount(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{number} {unit}".strip()
