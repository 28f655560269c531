"""Where a model is no better than giving every patient the same risk."""

from ranvier.models.evaluation import Evaluation


def weak_horizons(evaluation: Evaluation) -> set[int]:
    """Those at which the cross-validated Brier score is not below that of the base rate."""
    return {
        horizon.horizon_years
        for horizon in evaluation.horizons
        for model, base_rate in [(horizon.model.brier, horizon.base_rate.brier)]
        if model is None or base_rate is None or model.value >= base_rate.value
    }
