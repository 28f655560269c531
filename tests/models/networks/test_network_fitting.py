import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss, roc_auc_score

from ranvier.models.networks import scaling
from ranvier.models.networks.fitting import Examples, fit_network
from ranvier.models.networks.saved import Cnn
from ranvier.models.networks.scoring import CnnScorer
from ranvier.schemas.errors import RanvierError
from tests.small_networks import SCHEDULE, SHAPE, SMALL_CODLN, SMALL_LMDLN

pytestmark = pytest.mark.usefixtures("small_architectures")


def cohort(count, seed=0, signal=3):
    """Two scans for each patient. Where the label is 1, one end of the volume is brighter."""
    volumes = np.random.default_rng(seed).normal(size=(count, *SHAPE)).astype(np.float32)
    labels = np.arange(count) % 2
    volumes[labels == 1, :, :8] += signal
    return volumes, Examples(volumes.__getitem__, labels, np.arange(count) // 2)


def scores(weights, *inputs, architecture=SMALL_LMDLN):
    return CnnScorer(Cnn.of(architecture, [weights])).score(*inputs)


def version(examples, **options):
    return Cnn.of(SMALL_LMDLN, [fit_network(SMALL_LMDLN, examples, **options)]).version


def test_it_learns_a_signal_that_holds_in_new_patients():
    weights = fit_network(SMALL_LMDLN, cohort(60)[1], schedule=replace(SCHEDULE, epochs=8))
    volumes, new = cohort(40, seed=1)
    assert roc_auc_score(new.targets, scores(weights, volumes)) > 0.95


def test_codln_learns_from_clinical_predictors_in_any_unit():
    volumes, examples = cohort(40, signal=0)
    clinical = np.random.default_rng(0).normal(size=(40, 9))
    clinical[:, 4] = 5000 + 1000 * examples.targets
    examples = replace(examples, volume=lambda row: volumes[0], clinical=clinical)
    schedule = replace(SCHEDULE, learning_rate=0.01, epochs=10, patience=None)
    weights = fit_network(SMALL_CODLN, examples, schedule=schedule)
    assert weights["clinical_scaling.median"][4] == 5500
    logits = scores(weights, volumes[[0] * 40], clinical, architecture=SMALL_CODLN)
    assert roc_auc_score(examples.targets, logits) > 0.95


def test_a_loss_of_the_callers_gets_targets_of_any_shape():
    def poisson(logits, targets):
        events, years = targets.unbind(1)
        return (years * logits.exp() - events * logits).mean()

    blank = np.zeros(SHAPE, np.float32)
    examples = Examples(lambda row: blank, np.tile([1, 4], (8, 1)), np.arange(8))
    schedule = replace(SCHEDULE, epochs=60, patience=60)
    weights = fit_network(SMALL_LMDLN, examples, loss=poisson, schedule=schedule)
    assert np.exp(scores(weights, blank[None])) == pytest.approx([1 / 4], rel=0.1)


def test_it_stops_early_and_keeps_the_best_epoch_of_whole_held_out_patients():
    volumes, examples = cohort(10, signal=0)
    epochs = []
    schedule = replace(SCHEDULE, epochs=100, patience=3)
    weights = fit_network(SMALL_LMDLN, examples, schedule=schedule, on_epoch=epochs.append)
    best = min(epochs, key=lambda epoch: epoch.held_out_loss)
    assert [epoch.number for epoch in epochs] == list(range(1, best.number + 4))
    # One patient of the five is held out: the one whose scans give that loss.
    risks = 1 / (1 + np.exp(-scores(weights, volumes)))
    (held_out,) = [
        patient
        for patient, pair in enumerate(risks.reshape(5, 2))
        if log_loss([0, 1], pair) == pytest.approx(best.held_out_loss, abs=1e-5)
    ]
    training = volumes[examples.patients != held_out]
    np.testing.assert_allclose(weights["scaling.median"], np.median(training, 0), atol=1e-6)


def test_the_seed_alone_decides_the_weights_and_torchs_own_generator_is_left_alone():
    examples = cohort(10)[1]
    first = version(examples)
    state = torch.manual_seed(99).get_state()
    assert version(examples) == first != version(examples, seed=1)
    assert torch.get_rng_state().equal(state)


@pytest.mark.parametrize("mixed_precision", [False, True])
def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, mixed_precision, imitate_gpu):
    if mixed_precision:
        imitate_gpu()
    examples, epochs = cohort(6)[1], []
    # Without patience the last epoch is the one kept. Small batches get past the scaler's start.
    schedule = replace(SCHEDULE, patience=None, batch_size=2)

    def stop_after_two(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        version(examples, schedule=schedule, checkpoints=tmp_path, on_epoch=stop_after_two)
    resumed = version(examples, schedule=schedule, checkpoints=tmp_path, on_epoch=epochs.append)
    assert [epoch.number for epoch in epochs] == [3, 4]
    assert resumed == version(examples, schedule=schedule)
    assert resumed != version(examples, schedule=replace(schedule, epochs=2))


def test_a_checkpoint_serves_only_the_same_data_and_settings(tmp_path):
    volumes, examples = cohort(6)

    def epochs_run(examples, **options):
        epochs = []
        version(examples, checkpoints=tmp_path, on_epoch=epochs.append, **options)
        return len(epochs)

    assert (epochs_run(examples), epochs_run(examples)) == (4, 0)
    assert version(examples, checkpoints=tmp_path) == version(examples)
    assert epochs_run(examples, seed=1) == 4
    assert epochs_run(replace(examples, targets=1 - examples.targets)) == 4
    volumes[3, 0, 0, 0] += 1
    assert epochs_run(examples) == 4


def test_a_damaged_checkpoint_is_named(tmp_path):
    examples = cohort(6)[1]
    version(examples, checkpoints=tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(RanvierError, match=f"{path.name} cannot be read .delete it"):
        version(examples, checkpoints=tmp_path)


def test_memory_does_not_grow_with_the_cohort(monkeypatch):
    monkeypatch.setattr(scaling, "VALUES_IN_MEMORY", 20_000)

    def peak_bytes(count):
        rows = np.arange(count)
        examples = Examples(lambda row: np.full(SHAPE, row % 7, np.float32), rows % 2, rows)
        tracemalloc.start()
        fit_network(SMALL_LMDLN, examples, schedule=replace(SCHEDULE, epochs=1))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(8)  # torch imports much on first use.
    volume_bytes = 4 * np.prod(SHAPE)
    assert peak_bytes(240) - peak_bytes(40) < 200 * volume_bytes / 4


def test_one_patient_is_too_few():
    with pytest.raises(RanvierError, match="too few"):
        version(cohort(2)[1])


def test_a_run_that_diverges_gives_no_weights():
    with pytest.raises(RanvierError, match="no longer a number"):
        version(cohort(6)[1], schedule=replace(SCHEDULE, learning_rate=1e20))
