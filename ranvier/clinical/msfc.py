"""The Multiple Sclerosis Functional Composite (Fischer et al. 2001).

Z-scores are against the Task Force database, and higher is better. A test that MS prevented gets
the manual's fixed worst value. One that is missing for any other reason stays missing.
"""

import numpy as np

from ranvier.clinical.series import Flags, Floats

UNABLE_PEG_TEST_S = 777.0
UNABLE_WALK_Z = -13.7


def peg_test_s(seconds: Floats, unable: Flags) -> Floats:
    return np.where(unable, UNABLE_PEG_TEST_S, seconds)


def arm_z(dominant_s: Floats, nondominant_s: Floats) -> Floats:
    return ((1 / dominant_s + 1 / nondominant_s) / 2 - 0.0439) / 0.0101


def leg_z(walk_s: Floats, unable: Flags) -> Floats:
    return np.where(unable, UNABLE_WALK_Z, -(walk_s - 9.5353) / 11.4058)


def cognition_z(pasat: Floats, unable: Flags) -> Floats:
    return (np.where(unable, 0, pasat) - 45.0311) / 12.0771
