"""Which terms a training set supports, and their limits, fill values and scales."""

from collections.abc import Sequence

import numpy as np

from ranvier.clinical.features import parse_feature
from ranvier.clinical.series import Flags, Floats, Ints
from ranvier.models.scores import NO_ANCHOR, Terms
from ranvier.models.survival import Survival

FEWEST_PATIENTS = 10
_TAIL = 0.01
_RAREST_GAP = 0.02
_FLAG_SCALE = 0.5
_LEVELS = ("mean", "median", "mode", "min", "max")


def fit_terms(X: Floats, features: Sequence[str], follow_up: Survival) -> tuple[Terms, Floats]:
    """The terms, and for each the change in it that counts as one unit under the penalty.

    A slope over two close visits can be wild, so each tail of 1%, or of one patient's share if that
    is more, is held at its edge. A missing value takes the median. A feature that is constant, or
    is recorded for fewer than ten patients, gets no term.
    """
    columns, anchors = np.arange(len(features)), _anchors(features)
    values, anchored = X.copy(), anchors != NO_ANCHOR
    values[:, anchored] -= X[:, anchors[anchored]]
    known = ~np.isnan(values)
    ordered = np.ascontiguousarray(values.T)
    ordered.sort()  # the missing go last
    tail = max(_TAIL, follow_up.one_patients_share)
    ranks = np.outer([tail, 0.5, 1 - tail], np.maximum(known.sum(axis=0) - 1, 0))
    low, median, high = ordered[columns, ranks.round().astype(int)]
    supported = _is_common(known, follow_up)
    varying = supported & (low < high)

    gappy = supported & _is_common(~known, follow_up)
    gappy &= np.abs(known.mean(axis=0) - 0.5) < 0.5 - _RAREST_GAP
    # Values that are recorded together are missing together, and one flag speaks for them all.
    flagged = {known[:, column].tobytes(): column for column in np.flatnonzero(gappy)[::-1]}
    gaps = np.array(sorted(flagged.values()), np.int64)

    # The spread among known values, so a rare flag or a seldom-taken test is not blown up.
    spread = np.nanstd(np.clip(ordered[varying], low[varying, None], high[varying, None]), axis=1)
    is_flag = (low[varying] == 0) & (high[varying] == 1)
    scales = np.where(is_flag & ~_has_fractions(ordered[varying]), _FLAG_SCALE, spread)

    chosen, zeros = np.concatenate([columns[varying], gaps]), np.zeros(len(gaps))
    terms = Terms(
        chosen,
        anchors[chosen],
        np.concatenate([low[varying], zeros]),
        np.concatenate([high[varying], zeros]),
        np.concatenate([median[varying], zeros + 1]),
    )
    return terms, np.concatenate([scales, zeros + _FLAG_SCALE])


def _anchors(features: Sequence[str]) -> Ints:
    """For a past level such as `edss_mean_last_24m`, the column of the latest value.

    How far today's score stands from its usual level is what foretells regression to the mean.
    Given two nearly equal columns instead, a penalty would shrink that difference to nothing.
    """
    column_of = {name: column for column, name in enumerate(features)}
    anchors = []
    for name in features:
        variable, statistic, _ = parse_feature(name)
        latest = "edss" if name == "clear_edss" else variable if statistic in _LEVELS else ""
        anchors.append(column_of.get(latest, NO_ANCHOR))
    return np.array(anchors, np.int64)


def _is_common(holds: Flags, follow_up: Survival) -> Flags:
    patients: Ints = np.logical_or.reduceat(holds, follow_up.first_rows).sum(axis=0)
    return patients >= FEWEST_PATIENTS


def _has_fractions(rows: Floats) -> Flags:
    return np.asarray(((rows > 0) & (rows < 1)).any(axis=1))
