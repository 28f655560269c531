"""The scans that a CNN can learn from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scans:
    """A cohort's lesion masks in standard space."""

    days_by_patient: Mapping[str, Sequence[tuple[int, str]]]
    """The day number and the key of each scan, in order. Of two on one day, the last counts."""
    volume: Callable[[str], NDArray[np.float32]]
    """The input of the recipe's architecture for a key. It is asked for again in every epoch."""
    checkpoints: Path
    """A folder in which an interrupted training leaves what it had done."""
