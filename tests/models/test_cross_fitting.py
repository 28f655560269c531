"""From simulated mask files, through the CNN, to the default model."""

import io
import subprocess
import sys
from dataclasses import dataclass, replace

import msgspec
import numpy as np
import pytest
from rich.console import Console

from ranvier.clinical.timelines import Timelines
from ranvier.imaging import extra
from ranvier.imaging.analysis import ScanFiles, analyse
from ranvier.models import training
from ranvier.models.cohort import gather
from ranvier.models.cross_fitting import cross_fit
from ranvier.models.metrics import Horizon
from ranvier.models.model import Model
from ranvier.models.networks.lesion_maps import lesion_map
from ranvier.models.networks.scoring import CnnScorer
from ranvier.models.recipes import DEFAULT_RECIPE, Outcome, Recipe
from ranvier.models.scans import Scans
from ranvier.models.summary import summary
from ranvier.models.survival import Survival
from ranvier.models.training import train
from ranvier.schemas.dates import day_of
from ranvier.schemas.events import Mri, Visit
from ranvier.schemas.rules import DEFAULT_RULES
from ranvier.simulation.cohort import simulate
from ranvier.simulation.masks import with_masks

CORE = DEFAULT_RECIPE.core_features
RECIPE = Recipe("core", CORE, CORE, {"worsening": DEFAULT_RECIPE.outcomes["worsening"]}, "compact")


@dataclass
class Clinic:
    """Simulated patients whose first scan has a mask, which is read as any other file is."""

    records: list
    days: dict
    maps: dict
    volumes_mm3: dict

    @classmethod
    def simulated(cls, patients, seed, folder):
        clinic = cls([], {}, {}, {})
        for index, record in enumerate(simulate(patients, seed)):
            first = next(event for event in record if isinstance(event, Mri))
            at, record = (
                record.index(first),
                with_masks(record, index, seed, folder, keep=first.__eq__),
            )
            name = record[at].lesion_mask
            analysis = analyse(ScanFiles(folder / name, space="mni"))
            record[at] = msgspec.structs.replace(record[at], **analysis.measures)
            clinic.records.append(record)
            clinic.days[first.patient] = [(day_of(first.date), name)]
            clinic.maps[name] = lesion_map(analysis.standard)
            clinic.volumes_mm3[name] = analysis.measures["lesion_volume_mm3"]
        return clinic

    def cohort(self, checkpoints, patients=slice(None), recipe=RECIPE):
        timelines = Timelines.from_events(e for record in self.records[patients] for e in record)
        return gather(recipe, [timelines], Scans(self.days, self.maps.get, checkpoints))

    def auc(self, cohort, by_scan):
        """For worsening within two years, from every landmark."""
        followed = cohort.scans.exists & (cohort.follow_up["worsening"].years > 0)
        scores = cohort.scans.at_landmarks(np.array(by_scan))[followed]
        horizon = Horizon(cohort.follow_up["worsening"].where(followed), 2)
        return horizon.auc(scores, np.zeros(len(scores), int)).value

    def cnn_auc(self, cohort, cnn):
        maps = np.stack([self.maps[key] for key in cohort.scans.keys])
        return self.auc(cohort, CnnScorer(cnn).score(maps))

    def volume_auc(self, cohort):
        return self.auc(cohort, [self.volumes_mm3[key] for key in cohort.scans.keys])


TRAINING, HELD_OUT, SMALL = slice(800), slice(800, None), slice(150)


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    return Clinic.simulated(2000, 21, tmp_path_factory.mktemp("masks"))


@pytest.fixture(scope="module")
def trained(clinic, provenance, tmp_path_factory):
    return train(RECIPE, clinic.cohort(tmp_path_factory.mktemp("fits"), TRAINING), provenance)


@pytest.fixture
def small(clinic, tmp_path):
    return clinic.cohort(tmp_path, SMALL)


def stacked(cohort):
    return cross_fit(RECIPE, cohort, cohort.scans, lambda done: None)


def with_masks_shuffled(cohort, seed):
    """Every patient's labels now belong with someone else's mask."""
    keys = np.random.default_rng(seed).permutation(cohort.scans.keys).tolist()
    return replace(cohort, scans=replace(cohort.scans, keys=keys))


def test_on_held_out_patients_the_cnn_beats_lesion_volume(clinic, trained, tmp_path):
    held_out = clinic.cohort(tmp_path, HELD_OUT)
    assert clinic.cnn_auc(held_out, trained.cnn) >= clinic.volume_auc(held_out) + 0.05


def test_with_shuffled_labels_the_cnn_is_at_chance(clinic, tmp_path):
    cohort = clinic.cohort(tmp_path, slice(400))
    aucs = [stacked(with_masks_shuffled(cohort, seed)).evaluation.auc.value for seed in range(4)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.03)


def test_the_model_uses_the_score_under_its_cnns_version(trained):
    reread = Model(trained.content)
    column = reread.features.index("cnn_score")
    assert reread.inputs[column] == f"cnn_score_{trained.cnn.version}"
    X = np.full((2, len(reread.features)), np.nan)
    X[:, column] = -1, 1
    well_placed, badly_placed = reread.predict(X)
    assert (badly_placed > 1.2 * well_placed).all()


def test_the_served_score_is_on_the_scale_that_the_model_learnt_from(clinic, trained):
    fresh = np.stack(list(clinic.maps.values())[HELD_OUT])
    scores = CnnScorer(trained.cnn).score(fresh)
    assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.15)


def test_the_summary_sets_the_cnn_beside_lesion_volume(trained):
    console = Console(file=io.StringIO(), width=80)
    console.print(summary(trained))
    evaluation = trained.description.cnn_evaluation
    assert evaluation.auc.low > 0.5
    assert f"CNN alone            {evaluation.auc.value:.2f}" in console.file.getvalue()
    assert f"volume alone  {evaluation.lesion_volume_auc.value:.2f}" in console.file.getvalue()


def test_a_folds_outcomes_cannot_reach_any_score_that_judges_it(small, monkeypatch):
    before = stacked(small)
    monkeypatch.setattr(Survival, "dealt", lambda *_: before.folds)
    real = small.follow_up["worsening"]
    flipped = replace(real, event=real.event ^ (before.folds == 1))
    after = stacked(replace(small, follow_up={"worsening": flipped}))

    np.testing.assert_array_equal(after.blind_to(1), before.blind_to(1))
    own = before.folds == 1
    for fold in (0, 2):
        np.testing.assert_array_equal(after.blind_to(fold)[own], before.blind_to(fold)[own])
        assert (after.blind_to(fold) != before.blind_to(fold))[~own & small.scans.exists].all()


def test_each_evaluation_fold_is_fitted_on_the_scores_blind_to_it(small, provenance, monkeypatch):
    stack, fitted_on, fit = stacked(small), [], training.fit_incidence

    def spy(sample, learners):
        if "cnn_score" in sample.features:
            fitted_on.append(sample.X[:, sample.features.index("cnn_score")])
        return fit(sample, learners)

    monkeypatch.setattr(training, "fit_incidence", spy)
    monkeypatch.setattr("ranvier.models.held_out.fit_incidence", spy)
    train(RECIPE, small, provenance)
    followed = small.follow_up["worsening"].years > 0
    expected = [stack.blind_to(fold)[followed & (stack.folds != fold)] for fold in range(3)]
    np.testing.assert_equal(fitted_on, [*expected, stack.out_of_fold[followed]])


def test_an_interrupted_training_resumes_but_never_on_other_data(small, provenance, tmp_path):
    def steps_and_version(cohort):
        steps = []
        model = train(RECIPE, cohort, provenance, lambda *step: steps.append(step))
        assert steps == sorted(steps)
        assert steps[-1][0] == steps[-1][1]
        return len(steps), model.version

    def interrupt():
        def on_step(done, total):
            if done > total / 3:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            train(RECIPE, small, provenance, on_step)

    other = with_masks_shuffled(small, 0)
    (steps, version), other_alone = steps_and_version(small), steps_and_version(other)
    assert not list(tmp_path.rglob("*.safetensors"))
    interrupt()
    fewer_steps, resumed_version = steps_and_version(small)
    assert (resumed_version, fewer_steps < steps) == (version, True)
    interrupt()
    assert steps_and_version(other) == other_alone


def test_a_recipe_without_worsening_still_gets_the_score(clinic, provenance, tmp_path):
    recipe = msgspec.structs.replace(RECIPE, outcomes={"spms": Outcome(DEFAULT_RULES["spms"], [5])})
    model = train(recipe, clinic.cohort(tmp_path, SMALL, recipe), provenance)
    assert (model.columns, "cnn_score" in model.features) == ([("spms", 5)], True)


def test_too_few_masks_leave_the_cnn_out_with_the_counts(clinic, provenance, tmp_path):
    few = replace(clinic, days=dict(list(clinic.days.items())[:20]))
    model = train(RECIPE, few.cohort(tmp_path, SMALL), provenance)
    assert (model.cnn, model.cnn_version, model.inputs) == (None, None, model.features)
    assert model.left_out[-1].startswith("The CNN is left out: it needs 60 patients")


def test_without_torch_the_model_says_what_to_install(small, provenance, monkeypatch):
    monkeypatch.setattr(extra, "is_installed", lambda library: False)
    model = train(RECIPE, small, provenance)
    assert model.cnn is None
    assert "it needs torch: in Ranvier's folder, run `pip install" in model.left_out[-1]


def test_a_cohort_without_masks_trains_as_if_there_were_no_cnn(clinic, provenance, tmp_path):
    plain = Recipe("core", CORE[:-1], CORE[:-1], RECIPE.outcomes)
    assert "cnn_score" not in plain.features
    unscanned = replace(clinic, days={})
    with_cnn, without = (
        train(recipe, unscanned.cohort(tmp_path, SMALL, recipe), provenance)
        for recipe in (RECIPE, plain)
    )
    assert msgspec.structs.replace(with_cnn.description, recipe=plain) == without.description


def test_training_imports_torch_only_for_a_cnn():
    code = "import sys, ranvier.models.training; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_each_landmark_takes_its_own_patients_latest_scan(tmp_path):
    dates = ["2020-01-01", "2020-06-01", "2021-01-01"]
    chunks = [Timelines.from_events(Visit(patient=p, date=d) for d in dates) for p in "abc"]
    june, july = day_of("2020-06-01"), day_of("2020-07-01")
    days = {"a": [(june, "x"), (july, "y")], "c": [(july, "y")]}
    scans = gather(RECIPE, chunks, Scans(days, None, tmp_path)).scans
    assert scans.keys == ["x", "y", "y"]
    assert scans.numbers.tolist() == [-1, 0, 1, -1, -1, -1, -1, -1, 2]
