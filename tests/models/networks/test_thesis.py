from itertools import product

import numpy as np
import pytest
import torch
from scipy.stats import truncnorm
from sklearn.preprocessing import robust_scale
from torch.nn.functional import conv3d, max_pool3d

from benchmarks.imaging import plain
from ranvier.models.networks import scaling
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.networks.convolutions import pooled_convolution
from ranvier.models.networks.scaling import RobustScaling
from ranvier.models.networks.thesis import CoDln, Convolutions, LmDln

SHAPE = (16, 24, 8)


@pytest.mark.parametrize(("name", "published"), [("lmdln", 24_844_425), ("codln", 24_844_434)])
def test_the_networks_have_the_published_number_of_parameters(name, published):
    with torch.device("meta"):
        network = ARCHITECTURES[name].build()
    assert sum(each.numel() for each in network.parameters()) == published


def test_weights_start_from_a_truncated_he_normal():
    torch.manual_seed(0)
    layer = LmDln(SHAPE).convolutions.second
    standardised = layer.weight.detach().numpy() / np.sqrt(2 / (12 * 5**3))
    assert 1.99 < np.abs(standardised).max() <= 2.0001
    assert standardised.std() == pytest.approx(truncnorm.std(-2, 2), rel=0.02)
    assert not layer.bias.any()


@pytest.mark.parametrize("block", list(product([1, 2], repeat=3)))
def test_every_block_gives_the_plain_convolution(block):
    torch.manual_seed(0)
    volumes, filters = torch.randn(2, 3, 28, 10, 6), torch.randn(5, 3, 5, 5, 5) / 20
    with torch.no_grad():  # As in scoring, which splits this depth in two slabs.
        pooled = pooled_convolution(volumes, filters, block)
    torch.testing.assert_close(pooled, max_pool3d(conv3d(volumes, filters, padding=2), 2))
    assert pooled.is_contiguous(memory_format=torch.channels_last_3d)


def assert_equal_to_plain_layers(kind, training, seed):
    """The same seed drops the same filters on both sides."""
    torch.manual_seed(0)
    network = kind(SHAPE)
    maps = torch.randn(3, *SHAPE)
    network.scaling.fit(maps.numpy().__getitem__, 3)
    for layer in (*network.convolutions.layers, network.dense, network.regression):
        torch.nn.init.normal_(layer.bias)
    inputs = [maps.double(), torch.randn(3, 9).double()][: 2 if kind is CoDln else 1]
    results = []
    for side in (network, plain.Network(network)):
        torch.manual_seed(seed)
        logits = side.double().train(training)(*inputs)
        results.append([logits, *torch.autograd.grad(logits.sin().sum(), [*side.parameters()])])
    assert all(each.any() for each in results[1])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("path", ["scan_by_scan", "all_at_once"])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("kind", [LmDln, CoDln])
def test_logits_and_gradients_equal_those_of_plain_layers(kind, training, path, monkeypatch):
    monkeypatch.setattr(Convolutions, "forward", getattr(Convolutions, path))
    assert_equal_to_plain_layers(kind, training, seed=1)


def test_a_scan_may_lose_every_filter_of_a_layer_to_dropout():
    def drops_all(seed):
        torch.manual_seed(seed)
        return not torch.nn.Dropout3d(0.5)(torch.ones(3, 12, 1, 1, 1)).any(1).all()

    assert_equal_to_plain_layers(LmDln, True, seed=next(filter(drops_all, range(50_000))))


@pytest.mark.parametrize("values_in_memory", [1, 100, 10_000])
def test_scaling_is_scikit_learns_however_little_fits_in_memory(values_in_memory, monkeypatch):
    monkeypatch.setattr(scaling, "VALUES_IN_MEMORY", values_in_memory)
    volumes = np.random.default_rng(0).gamma(2, 10, (14, 3, 4, 5)).astype(np.float32)
    volumes[:, 0] = 0
    volumes[1:, 1] = 7  # An IQR of 0, though one scan differs.
    fitted = RobustScaling(3, 4, 5)
    fitted.fit(volumes.__getitem__, 14)
    scaled = fitted(torch.from_numpy(volumes)).flatten(1)
    np.testing.assert_allclose(scaled, robust_scale(volumes.reshape(14, -1)), atol=1e-5)
