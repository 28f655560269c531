"""`law2019-cnn`, with the thesis's networks on a grid of 8 x 8 x 8 and a faster learning rate."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.networks.thesis import CoDln, LmDln
from ranvier.models.scans import Scans
from ranvier.schemas.errors import RanvierError
from ranvier.studies.law2019 import networks
from ranvier.studies.law2019.validation import Fold
from ranvier.studies.protocol import Options, Progress, StudyCohort
from tests.studies.trials import BASELINE, planted_trial, rows_in, timelines_of

SHAPE = (8, 8, 8)
DAY = BASELINE.toordinal()
small_lmdln, small_codln = partial(LmDln, SHAPE), partial(CoDln, SHAPE)


@pytest.fixture(autouse=True)
def small_networks(monkeypatch):
    for name in ("lmdln", "codln"):
        small = replace(
            ARCHITECTURES[name],
            input_shape=SHAPE,
            network=f"tests.studies.test_law2019_networks:small_{name}",
            schedule=replace(ARCHITECTURES[name].schedule, learning_rate=3e-3, batch_size=4),
        )
        monkeypatch.setitem(ARCHITECTURES, name, small)


def volume(key):
    """A progressor's map is brighter."""
    noise = np.random.default_rng(int(key)).normal(0, 0.1, SHAPE)
    return (noise + (int(key) % 3 == 0)).astype(np.float32)


def cohort_with(masks, folder):
    days = {f"p{number:03}": [(DAY, str(number))] for number in masks}
    return StudyCohort([timelines_of(planted_trial(33))], False, Scans(days, volume, folder))


def test_the_networks_find_what_is_planted_in_the_masks(tmp_path):
    said, steps = [], []
    progress = Progress(lambda *step: steps.append(step), lambda m: said.append((m, len(steps))))
    findings = networks.run(
        cohort_with(range(1, 33), tmp_path), Options(quick=True, epochs=3), progress
    )

    assert findings.patients == 32
    assert rows_in(findings.report, "participant_flow")[-1][1:] == (32, 1)
    assert findings.aucs["lmDLN"] > 0.8
    assert findings.aucs["coDLN"] > 0.8
    # Two networks, five folds and three epochs, of eight progressors and eight others.
    [(estimate, steps_before)] = said
    assert ("480 passes" in estimate, steps_before, steps[-1]) == (True, 0, (30, 30))
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_cohort_without_masks_is_told_so(tmp_path):
    with pytest.raises(RanvierError, match=r"lesion mask in standard space.*: 0 \(33 left out\)"):
        networks.run(cohort_with([], tmp_path), Options(), Progress())


@pytest.mark.parametrize(
    ("days", "expected"), [([-400], None), ([1], None), ([-365], "-365"), ([-30, 0, 5], "0")]
)
def test_the_mask_is_the_last_of_the_year_up_to_baseline(days, expected, tmp_path):
    scans = Scans({"p": [(DAY + day, str(day)) for day in days]}, volume, tmp_path)
    assert networks.baseline_mask(scans, "p", DAY) == expected


def test_the_estimate_for_the_thesiss_cohort_is_about_a_week_of_one_core():
    folds = [Fold(np.arange(207), np.arange(48))] * 10
    assert "1,449,000 passes over a scan: about 181 hours" in networks.time_estimate(folds, 350)
