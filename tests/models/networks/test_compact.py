import numpy as np
import pytest
import torch
from scipy.stats import poisson

from ranvier.imaging.masks import STANDARD_SHAPE, Mask
from ranvier.models.networks.hazard import poisson_loss
from ranvier.models.networks.lesion_maps import lesion_map


def mask_at(*points_mm):
    x, y, z = np.array(points_mm).T
    return Mask.standard(np.sort(np.ravel_multi_index((90 - x, y + 126, z + 72), STANDARD_SHAPE)))


@pytest.mark.parametrize("x_mm", [25, -25])
def test_a_lesion_on_either_side_falls_in_its_centimetre_cube(x_mm):
    assert np.argwhere(lesion_map(mask_at((x_mm, -20, 30)))).tolist() == [[2, 9, 10]]


def test_sixteen_times_the_lesion_counts_double_and_the_total_does_not_count():
    large = [(20 + i, -20 + j, 30) for i in range(4) for j in range(4)]
    both = lesion_map(mask_at((5, -30, -30), *large))
    assert both[2, 9, 10] == pytest.approx(2 * both[0, 8, 4])
    np.testing.assert_allclose(lesion_map(mask_at(*large)), lesion_map(mask_at(large[0])))


def test_no_lesion_in_the_brain_gives_an_empty_map():
    assert not lesion_map(Mask.standard(np.empty(0, np.int64))).any()
    assert not lesion_map(mask_at((90, -126, 109))).any()


def test_the_loss_differs_from_poissons_likelihood_by_a_constant():
    events, expected = targets = np.array([[0, 3, 1], [0.2, 1.5, 0.9]])

    def difference(logits):
        loss = poisson_loss(torch.tensor(logits), torch.tensor(targets.T)).item()
        return loss + poisson.logpmf(events, expected * np.exp(logits)).mean()

    assert difference([0.5, -1.0, 2.0]) == pytest.approx(difference([0.0, 0.0, 0.0]))


def test_a_wild_logit_is_pulled_back_without_overflow():
    logits = torch.tensor([500.0], requires_grad=True)
    poisson_loss(logits, torch.tensor([[1.0, 0.2]])).backward()
    assert 0 < logits.grad.item() < np.inf
