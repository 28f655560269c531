import hashlib
import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from scipy.special import expit

from benchmarks.imaging import plain
from benchmarks.imaging.racing import responsive_network
from ranvier.models.networks.saved import Cnn, load_cnn, save_cnn
from ranvier.models.networks.scoring import CnnScorer
from ranvier.schemas.errors import RanvierError
from tests.small_networks import SHAPE, SMALL_CODLN, SMALL_LMDLN

pytestmark = pytest.mark.usefixtures("small_architectures")

VOLUMES = np.random.default_rng(0).gamma(2, 10, (11, *SHAPE)).astype(np.float32)


def cnn_of(*networks, architecture=SMALL_LMDLN):
    states = [network.state_dict().items() for network in networks]
    return Cnn.of(architecture, [{name: each.numpy() for name, each in s} for s in states])


@pytest.fixture
def network():
    return responsive_network(VOLUMES)


def test_a_saved_cnn_gives_the_mean_of_its_members_logits(network, tmp_path):
    members = [network, responsive_network(VOLUMES[:5])]
    path = save_cnn(cnn_of(*members), tmp_path)
    assert path.stem == hashlib.sha256(path.read_bytes()).hexdigest()[:12]
    expected = np.mean([plain.Network(each).score(VOLUMES) for each in members], axis=0)
    logits = CnnScorer(load_cnn(tmp_path, path.stem), "cpu").score(VOLUMES)
    np.testing.assert_allclose(logits, expected, atol=1e-4)


def test_a_score_does_not_depend_on_its_batch(network):
    scorer = CnnScorer(cnn_of(network), "cpu")
    alone = np.concatenate([scorer.score(volume[None]) for volume in VOLUMES])
    np.testing.assert_allclose(scorer.score(VOLUMES[::-1])[::-1], alone, rtol=0, atol=1e-5)
    assert scorer.score(VOLUMES[:0]).shape == (0,)


def test_half_precision_moves_a_risk_a_little(network, imitate_gpu):
    scorer = CnnScorer(cnn_of(network), "cpu")
    exact = expit(scorer.score(VOLUMES))
    imitate_gpu()
    assert 1e-5 < np.abs(expit(scorer.score(VOLUMES)) - exact).max() < 0.005


def test_a_scan_that_overflows_half_precision_is_scored_in_full(network, imitate_gpu):
    scorer, far = CnnScorer(cnn_of(network), "cpu"), VOLUMES[:1] * 1e6
    exact = scorer.score(far)
    imitate_gpu()
    assert scorer.score(far) == pytest.approx(exact, rel=1e-3)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_cuda_is_taken_and_agrees_with_the_cpu(network):
    on_gpu, on_cpu = CnnScorer(cnn_of(network)), CnnScorer(cnn_of(network), "cpu")
    assert on_gpu.device.type == "cuda"
    assert expit(on_gpu.score(VOLUMES)) == pytest.approx(expit(on_cpu.score(VOLUMES)), abs=0.005)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ((VOLUMES[0], np.ones((8, 9))), "volumes of shape"),
        ((VOLUMES,), r"predictors of shape \(11, 9\), got None"),
        ((VOLUMES, np.ones((11, 8))), "predictors of shape"),
        ((VOLUMES, np.full((11, 9), np.nan)), "complete cases"),
    ],
)
def test_inputs_that_do_not_fit_are_refused(inputs, cause):
    scorer = CnnScorer(cnn_of(SMALL_CODLN.build(), architecture=SMALL_CODLN))
    with pytest.raises(ValueError, match=cause):
        scorer.score(*inputs)


def test_weights_of_another_shape_are_refused(network):
    with pytest.raises(RanvierError, match="do not fit this release's codln"):
        CnnScorer(cnn_of(network, architecture=SMALL_CODLN))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"plain text", "not a Ranvier CNN"),
        (safetensors.numpy.save({}), "not a Ranvier CNN"),
        (safetensors.numpy.save({"weight": np.ones(2)}), "not a Ranvier CNN"),
        (safetensors.numpy.save({"later/0/weight": np.ones(2)}), "upgrade Ranvier"),
    ],
)
def test_a_file_of_another_kind_is_refused(content, cause):
    with pytest.raises(RanvierError, match=cause):
        Cnn(content)


def test_a_damaged_file_is_refused(network, tmp_path):
    path = save_cnn(cnn_of(network), tmp_path)
    path.write_bytes(path.read_bytes()[:-4] + b"oops")
    with pytest.raises(RanvierError, match="is damaged"):
        load_cnn(tmp_path, path.stem)


def test_without_torch_a_cnn_loads_and_says_what_to_install(network, tmp_path):
    path = save_cnn(cnn_of(network), tmp_path)
    script = """
import pathlib, sys
sys.modules["torch"] = None
from ranvier.models.networks.saved import load_cnn
load_cnn(pathlib.Path(sys.argv[1]), sys.argv[2]).architecture.build()
"""
    command = [sys.executable, "-c", script, tmp_path, path.stem]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert "the lmdln network needs torch" in ended.stderr.splitlines()[-1]
