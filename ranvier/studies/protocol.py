"""What every study is given, and what it gives back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ranvier.clinical.timelines import Timelines
from ranvier.models.scans import Scans
from ranvier.reports.document import Report


@dataclass(frozen=True)
class StudyCohort:
    chunks: Iterable[Timelines]
    """Every patient once. It may be an iterator, so a study reads it only once."""
    simulated: bool
    scans: Scans | None = None
    """Lesion masks, for a study whose catalogue entry names a network."""


@dataclass(frozen=True, kw_only=True)
class Options:
    seed: int = 0
    shuffle: bool = False
    """Deal the outcomes out at random. A protocol that does not leak then finds nothing."""
    quick: bool = False
    """Fewer repeats and a smaller search than the paper's."""
    epochs: int | None = None
    """For a network, in place of the paper's number."""

    @property
    def description(self) -> str:
        """A report's subtitle, so that a control run is never taken for a result."""
        protocol = "Quick protocol, shorter than the paper's" if self.quick else "Full protocol"
        control = " OUTCOMES SHUFFLED: this is a control run." if self.shuffle else ""
        return f"{protocol}, seed {self.seed}.{control}"

    def outcome_order(self, patients: int) -> NDArray[np.intp]:
        """Whose outcome each patient gets: their own, unless outcomes are shuffled."""
        rows = np.arange(patients)
        # A stream of its own, because the seed alone also orders the folds.
        return np.random.default_rng([self.seed, 1]).permutation(rows) if self.shuffle else rows


def _ignore(*_: Any) -> None:
    pass


@dataclass(frozen=True)
class Progress:
    move_to: Callable[[int, int], None] = _ignore
    """Takes the steps done and the steps in all."""
    say: Callable[[str], None] = _ignore


@dataclass(frozen=True)
class Findings:
    report: Report
    patients: int
    """How many took part."""
    aucs: dict[str, float]
    """The cross-validated AUC of each headline model."""


Study = Callable[[StudyCohort, Options, Progress], Findings]
