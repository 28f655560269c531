"""Tables of scores and of comparisons: pooled as in the paper, or by fold as in the thesis."""

from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
from scipy.stats import binomtest

from ranvier.clinical.series import Flags, Floats
from ranvier.reports.document import Cell, Column, Table
from ranvier.studies.comparisons import (
    Comparison,
    auc_against_chance,
    delong,
    mcnemar,
    moskowitz_pepe,
    paired_t,
)
from ranvier.studies.law2019.published import Published
from ranvier.studies.law2019.validation import Validated

Models = Mapping[str, Validated]

_SCORE_COLUMNS = ["Model", "Measure", "This cohort", "Published", "Gain over chance", "p"]
_COMPARISON_COLUMNS: list[str | Column] = ["Measure", "Model", "Against", "Result", "p"]
_CHANCE = "Chance is one half for AUC, and the prevalence of the predicted class for PPV and NPV."


def pooled_scores(name: str, models: Models, published: Mapping[str, Published]) -> Table:
    caption = (
        "Scores of the held-out predictions of all folds together, with 95% intervals (DeLong's "
        f"for AUC, otherwise Wilson's). {_CHANCE}"
    )
    scores = {model: _pooled(result) for model, result in models.items()}
    return Table(name, caption, _SCORE_COLUMNS, list(_score_rows(models, scores, published)))


def fold_scores(name: str, models: Models, published: Mapping[str, Published]) -> Table:
    caption = f"Mean scores over the folds, with 95% t intervals. {_CHANCE}"
    scores = {
        model: {
            measure: _mean_against(_chance(result.outcomes).get(measure, 0), values)
            for measure, values in result.by_fold().items()
        }
        for model, result in models.items()
    }
    return Table(name, caption, _SCORE_COLUMNS, list(_score_rows(models, scores, published)))


def pooled_comparisons(name: str, models: Models) -> Table:
    caption = (
        "Each pair of models, with 95% intervals: differences in AUC (DeLong) and in sensitivity "
        "and specificity (McNemar), and ratios of predictive values (Moskowitz and Pepe)."
    )
    results = {(a, b): _compared(models[a], models[b]) for a, b in combinations(models, 2)}
    return Table(name, caption, _COMPARISON_COLUMNS, _comparison_rows(results))


def fold_comparisons(name: str, models: Models) -> Table:
    caption = "Each pair of models: the mean difference over the folds, by a paired t-test."
    scores = {model: result.by_fold() for model, result in models.items()}
    results = {
        (a, b): {measure: paired_t(scores[a][measure], scores[b][measure]) for measure in scores[a]}
        for a, b in combinations(models, 2)
    }
    return Table(name, caption, _COMPARISON_COLUMNS, _comparison_rows(results))


def _chance(outcomes: Flags) -> dict[str, float]:
    prevalence = float(outcomes.mean())
    return {"AUC": 0.5, "PPV": prevalence, "NPV": 1 - prevalence}


def _pooled(result: Validated) -> dict[str, Comparison | None]:
    outcomes, flagged, chance = result.outcomes, result.flagged, _chance(result.outcomes)
    return {
        "AUC": auc_against_chance(outcomes, result.risks),
        "Sensitivity": _proportion(flagged[outcomes]),
        "Specificity": _proportion(~flagged[~outcomes]),
        "PPV": _proportion(outcomes[flagged], chance["PPV"]),
        "NPV": _proportion(~outcomes[~flagged], chance["NPV"]),
    }


def _proportion(right: Flags, chance: float = 0.5) -> Comparison | None:
    if not len(right):
        return None
    test = binomtest(int(right.sum()), len(right), chance)
    low, high = test.proportion_ci(method="wilson")
    return Comparison(test.statistic, low, high, test.pvalue)


def _mean_against(chance: float, by_fold: Floats) -> Comparison:
    gain = paired_t(np.full(len(by_fold), chance), by_fold)
    value, low, high = np.clip(np.array(gain[:3]) + chance, 0, 1).tolist()
    return Comparison(value, low, high, gain.p)


def _score_rows(
    models: Models,
    scores: Mapping[str, Mapping[str, Comparison | None]],
    published: Mapping[str, Published],
) -> Iterator[list[Cell]]:
    for model, result in models.items():
        chance = _chance(result.outcomes)
        for measure, score in scores[model].items():
            row: list[Cell] = [model, measure, score, getattr(published[model], measure.lower())]
            if score is not None and measure in chance:
                yield [*row, score.value - chance[measure], score.p]
            else:
                yield [*row, None, None]


def _compared(first: Validated, second: Validated) -> dict[str, Comparison]:
    outcomes, a, b = first.outcomes, first.flagged, second.flagged
    return {
        "AUC difference": delong(outcomes, first.risks, second.risks),
        "Sensitivity difference": mcnemar(a[outcomes], b[outcomes]),
        "Specificity difference": mcnemar(~a[~outcomes], ~b[~outcomes]),
        "PPV ratio": moskowitz_pepe(outcomes, a, b),
        "NPV ratio": moskowitz_pepe(~outcomes, ~a, ~b),
    }


def _comparison_rows(results: Mapping[tuple[str, str], dict[str, Comparison]]) -> list[list[Cell]]:
    return [
        [measure, model, against, by_measure[measure], by_measure[measure].p]
        for measure in next(iter(results.values()))
        for (against, model), by_measure in results.items()
    ]
