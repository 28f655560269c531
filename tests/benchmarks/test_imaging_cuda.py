import subprocess
import sys

import nibabel
import numpy as np

from benchmarks.imaging.cuda import read_standard_mask
from benchmarks.imaging.racing import Race, Report

ON_A_BARE_MACHINE = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import numpy as np, torch
from benchmarks.imaging.cuda import compare
maps = np.random.default_rng(0).random((3, 8, 16, 8), np.float32)
compare(maps, torch.device("cpu"), size=4, repeats=1)
"""


def test_it_runs_without_ranviers_other_libraries(pytestconfig):
    absent = [
        "click",
        "msgspec",
        "nibabel",
        "numba",
        "pandas",
        "psutil",
        "safetensors",
        "sklearn",
        "threadpoolctl",
    ]
    command = [sys.executable, "-c", ON_A_BARE_MACHINE, *absent]
    ended = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    assert "Training step, batch of 4" in ended.stdout
    assert ended.stdout.endswith("met: 0.005 or less\n")


def test_it_reads_a_real_mask_as_nibabel_does(public_data):
    path = public_data / "mri/mslesseg/P14_T1_MASK.nii.gz"
    assert np.array_equal(read_standard_mask(path), nibabel.load(path).get_fdata() > 0)


def test_a_slow_side_or_a_result_that_is_no_number_misses_its_target():
    slow, wrong = Report(""), Report("")
    slow.speed("", Race(plain_s=3, ranvier_s=2), at_least=2)
    slow.speed("", Race(plain_s=3, ranvier_s=1), at_least=2)
    wrong.difference("", [0.5, np.nan], [0.5, 0.5], at_most=0.005)
    assert (slow.met, wrong.met) == (False, False)
