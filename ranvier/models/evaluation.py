"""What cross-validation found, as it is saved with a model."""

from msgspec import Struct


class Estimate(Struct, frozen=True):
    """A value and its 95% interval from resampling patients."""

    value: float
    low: float
    high: float


class Performance(Struct, frozen=True):
    """Censoring-weighted scores. One is None where the data cannot define it."""

    auc: Estimate | None
    brier: Estimate | None
    calibration_slope: Estimate | None
    observed_over_expected: Estimate | None

    def beats(self, rival: "Performance") -> bool:
        """Whether the Brier score is known to be lower."""
        return bool(self.brier and rival.brier and self.brier.value < rival.brier.value)


class HorizonEvaluation(Struct, frozen=True):
    """`lost_share` is the share of landmarks whose follow-up ends, uneventfully, too soon."""

    horizon_years: int
    patients_with_event: int
    patients_followed_beyond: int
    observed_risk: float
    lost_share: float
    model: Performance
    edss_history: Performance
    base_rate: Performance

    @property
    def is_weak(self) -> bool:
        return not self.model.beats(self.base_rate)


class Evaluation(Struct, frozen=True):
    """`fold_learners` are those that the outer folds chose, each for itself."""

    patients: int
    landmarks: int
    fold_learners: list[str]
    horizons: list[HorizonEvaluation]


class CnnEvaluation(Struct, frozen=True):
    """The CNN's out-of-fold score alone, and lesion volume alone, at the same landmarks."""

    scans: int
    patients: int
    horizon_years: int
    auc: Estimate | None
    lesion_volume_auc: Estimate | None
