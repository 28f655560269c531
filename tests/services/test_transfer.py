import re
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec import structs

from ranvier.cli import ranvier
from ranvier.clinical.timelines import Timelines
from ranvier.models.cohort import gather
from ranvier.models.model import Model
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.networks.saved import Cnn
from ranvier.models.recalibration import recalibrate, recipe_to_judge, validate
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.settings import Settings
from ranvier.services.promotion import import_model, register
from ranvier.services.transfer import cohort_to_judge, export_model
from ranvier.services.workspace import Workspace
from ranvier.simulation.cohort import simulate
from ranvier.store import events
from tests.workspaces import send, table, visit


def changed(model, incidences=None, **fields):
    return Model.of(structs.replace(model.description, **fields), incidences or model.incidences)


def cohort_for(model, patients, seed):
    records = simulate(patients, seed=seed)
    return gather(recipe_to_judge(model), [Timelines.from_events(e for r in records for e in r)])


@pytest.fixture(scope="module")
def alarmist(other_model):
    """A model from a site where worsening is three times as fast."""
    incidence = other_model.incidences["worsening"]
    event = replace(incidence.event, rates=3 * incidence.event.rates)
    return changed(other_model, {"worsening": replace(incidence, event=event)})


def test_recalibration_mends_the_level_for_patients_it_never_saw_and_keeps_the_order(alarmist):
    local, fresh = cohort_for(alarmist, 400, seed=1), cohort_for(alarmist, 400, seed=2)
    mended = recalibrate(alarmist, local, is_simulated=True)
    before, after = (
        validate(model, fresh).evaluations["worsening"].horizons[0].model
        for model in (alarmist, mended)
    )
    assert before.observed_over_expected.value < 0.6
    assert after.observed_over_expected.value == pytest.approx(1, abs=0.2)
    assert after.brier.value < before.brier.value
    assert after.auc.value == pytest.approx(before.auc.value, abs=1e-3)


def test_what_a_small_cohort_cannot_support_is_left_out_and_named(simulated_model):
    mended = recalibrate(simulated_model, cohort_for(simulated_model, 40, 1), is_simulated=True)
    assert ("spms", 2) not in mended.columns
    assert any(sentence.startswith("spms at 2 years is left out") for sentence in mended.left_out)
    with pytest.raises(RanvierError, match="too small"):
        validate(simulated_model, cohort_for(simulated_model, 8, 1))


def test_recalibrating_on_simulated_patients_makes_a_simulated_model(other_model):
    real = changed(other_model, provenance=structs.replace(other_model.provenance, simulated=False))
    cohort = cohort_for(real, 100, seed=1)
    for flag in (False, True):
        assert recalibrate(real, cohort, is_simulated=flag).provenance.simulated is flag


def test_a_model_is_not_judged_on_its_own_training_events(open_workspace, other_model):
    send(workspace := open_workspace(), visit("p", "2020-01-01", 2))
    with workspace.database.read() as transaction:
        source = structs.replace(
            other_model.provenance, digest=events.take_stock(transaction).digest
        )
    with pytest.raises(RanvierError, match="these very events"):
        cohort_to_judge(workspace, changed(other_model, provenance=source))


def test_a_cnn_travels_with_its_model_which_is_not_judged_without_its_scores(
    open_workspace, other_model, tmp_path
):
    cnn = Cnn.of(ARCHITECTURES["compact"], [{"weight": np.zeros(3, np.float32)}])
    model, here, there = (
        changed(other_model, cnn_version=cnn.version),
        *(open_workspace() for _ in "ab"),
    )
    model.cnn = cnn
    register(here, model)
    arrived = import_model(there, export_model(here, model, tmp_path / "parcel"))
    assert (arrived.content, arrived.cnn.content) == (model.content, cnn.content)
    with pytest.raises(RanvierError, match="a CNN that no live model uses"):
        cohort_to_judge(there, arrived)


def test_another_workspace_imports_validates_recalibrates_and_promotes(tmp_path, alarmist):
    def run(workspace, *arguments):
        done = CliRunner().invoke(ranvier, ["--home", str(workspace.home), "models", *arguments])
        assert done.exit_code == 0, done.output
        return done

    with Workspace(tmp_path / "a", Settings()) as a, Workspace(tmp_path / "b", Settings()) as b:
        register(a, alarmist)
        b.mark_as_demo()
        send(b, *(event for record in simulate(100, seed=3) for event in record))
        file = run(a, "export", alarmist.version, str(tmp_path / "parcel")).stdout.strip()
        run(b, "import", file)
        before = np.mean([row["risk"] for row in table(b, "predictions")])
        validated = run(b, "validate", alarmist.version).stdout
        assert "simulated" in validated
        assert "no better than the base rate" in validated
        mended = re.search(r"promote (\w+)", run(b, "recalibrate", alarmist.version).stderr)[1]
        run(b, "promote", mended)
        assert np.mean([row["risk"] for row in table(b, "predictions")]) < 0.7 * before
