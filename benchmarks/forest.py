"""The probabilistic forest's fitting time beside scikit-learn's: `python -m benchmarks.forest`."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

from ranvier.clinical.series import Floats, Ints
from ranvier.models.probabilistic_forest import ProbabilisticForest

SAMPLES, FEATURES, TREES = 1000, 20, 100
ROUNDS = 5
ALLOWED_RATIO = 3


def cases() -> Iterator[tuple[str, Floats, Ints, dict[str, Floats]]]:
    """Each case's name, the table that both sides fit, and what ours is told of its noise."""
    X, y = make_classification(SAMPLES, FEATURES, n_informative=8, random_state=0)
    X /= X.std(axis=0)
    rng = np.random.default_rng(0)
    sd, right = rng.uniform(0, 1, X.shape), rng.uniform(0.5, 1, SAMPLES)
    noisy_X, noisy_y = rng.normal(X, sd), np.where(rng.random(SAMPLES) < right, y, 1 - y)
    yield "nothing uncertain", X, y, {}
    yield "every label uncertain", X, noisy_y, {"y_probability": right}
    yield "a fifth of values missing", np.where(rng.random(X.shape) < 0.2, np.nan, X), y, {}
    yield "every value uncertain", noisy_X, y, {"X_sd": sd}
    yield "every value and label uncertain", noisy_X, noisy_y, {"X_sd": sd, "y_probability": right}


def cpu_s(fit: Callable[[], object]) -> float:
    start = time.process_time()
    fit()
    return time.process_time() - start


def main() -> None:
    print(f"{SAMPLES:,} x {FEATURES}, {TREES} trees, one thread, median CPU seconds of {ROUNDS}")
    print(f"{'':32} {'ours':>6} {'scikit-learn':>13} {'ratio':>6}")
    ratios = []
    for name, X, y, noise in cases():
        ours = partial(ProbabilisticForest(TREES, random_state=0).fit, X, y, **noise)
        theirs = partial(RandomForestClassifier(TREES, random_state=0).fit, X, y)
        ours()  # compiles, or loads the compiled code
        # Taking turns exposes both sides to the same load on the machine.
        rounds = [(cpu_s(ours), cpu_s(theirs)) for _ in range(ROUNDS)]
        our_s, their_s = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(our_s / their_s)
        print(f"{name:32} {our_s:6.2f} {their_s:13.2f} {ratios[-1]:6.2f}")
    if max(ratios) > ALLOWED_RATIO:
        raise SystemExit(f"a fit took over {ALLOWED_RATIO} times as long as scikit-learn's")


if __name__ == "__main__":
    main()
