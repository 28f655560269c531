import pytest

from ranvier.models.networks import devices
from ranvier.models.networks.architectures import ARCHITECTURES
from ranvier.models.networks.thesis import Convolutions
from tests.small_networks import SMALL_CODLN, SMALL_LMDLN


@pytest.fixture
def small_architectures(monkeypatch):
    for architecture in (SMALL_LMDLN, SMALL_CODLN):
        monkeypatch.setitem(ARCHITECTURES, architecture.name, architecture)


@pytest.fixture
def imitate_gpu(monkeypatch):
    """Gives a function after which the CPU runs as CUDA would: whole batches, in float16."""

    def imitate():
        monkeypatch.setattr(devices, "_is_mixed", lambda device: True)
        monkeypatch.setattr(Convolutions, "scan_by_scan", Convolutions.all_at_once)

    return imitate
