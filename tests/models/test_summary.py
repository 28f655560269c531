import io

from msgspec.structs import replace
from rich.console import Console

from ranvier.models.model import Model
from ranvier.models.summary import summary


def printed(model, width=80, **changes):
    console = Console(file=io.StringIO(), width=width)
    console.print(summary(Model.of(replace(model.description, **changes), model.incidences)))
    return console.file.getvalue()


def table_rows(text):
    return [line for line in text.splitlines() if "model  " in line or "base rate  " in line]


def test_each_horizon_stands_beside_its_comparators_unwrapped_at_80_columns(model):
    text = printed(model)
    assert text.count("EDSS history") == len(model.columns)
    assert table_rows(text) == table_rows(printed(model, width=200))
    horizon = model.outcomes["worsening"].evaluation.horizons[0]
    auc = horizon.model.auc
    assert f"{auc.value:.2f} ({auc.low:.2f}, {auc.high:.2f})" in table_rows(text)[0]
    assert f"{horizon.base_rate.brier.value:.4f}" in table_rows(text)[1]
    assert f"{horizon.patients_with_event} patients with the event" in text


def test_only_a_simulated_model_is_called_simulated(model):
    assert "150 simulated patients" in printed(model)
    assert "simulated" not in printed(model, provenance=replace(model.provenance, simulated=False))


def test_names_and_reasons_are_printed_as_they_are(model):
    recipe = replace(model.recipe, name="[/bold] :smile:")
    text = printed(model, recipe=recipe, left_out=["[red]spms is left out."])
    assert "recipe [/bold] :smile:" in text
    assert "[red]spms is left out." in text


def test_a_model_no_better_than_the_base_rate_is_called_so(model):
    outcome = model.outcomes["activity"]
    assert "No better" not in printed(model, outcomes={"activity": outcome})
    horizons = [replace(each, model=each.base_rate) for each in outcome.evaluation.horizons]
    weak = replace(outcome, evaluation=replace(outcome.evaluation, horizons=horizons))
    assert "No better than the base rate" in printed(model, outcomes={"activity": weak})
