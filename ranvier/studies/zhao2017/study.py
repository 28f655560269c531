"""The study from cohort to report."""

from itertools import product

import numpy as np
import pandas as pd

from ranvier.clinical.series import Flags
from ranvier.reports.document import Report
from ranvier.studies.protocol import Findings, Options, Progress, StudyCohort
from ranvier.studies.zhao2017 import report
from ranvier.studies.zhao2017.cohort import (
    DATA,
    EVERYONE,
    GROUPS,
    LEAST_PER_CLASS,
    Data,
    enrol,
    members,
    predictors,
)
from ranvier.studies.zhao2017.method import BAGGED_SVM, LEARNERS, validate
from ranvier.studies.zhao2017.report import Experiment


def run(cohort: StudyCohort, options: Options, progress: Progress) -> Findings:
    participants = enrol(cohort.chunks)
    rows = participants.rows
    outcomes = rows["patient"]["worsened"].to_numpy()[options.outcome_order(len(rows))] == 1
    plan = list(product(DATA, [EVERYONE] if options.quick else GROUPS))
    experiments = []
    for data, group in plan:
        experiments.append(_experiment(rows, outcomes, data, group, options))
        progress.move_to(len(experiments), len(plan))

    aucs = {}
    for each in experiments:
        if each.group == EVERYONE and each.as_published:
            aucs[f"{each.data}, bagged SVM"] = each.as_published[BAGGED_SVM].auc
            aucs[f"{each.data}, bagged SVM, without the leak"] = each.without_leak[BAGGED_SVM].auc
    title = "Zhao 2017: a rise of 1.5 in EDSS at five years"
    sections = report.sections(participants, experiments)
    return Findings(Report(title, sections, cohort.simulated, options.description), len(rows), aucs)


def _experiment(
    rows: pd.DataFrame, outcomes: Flags, data: Data, group: str, options: Options
) -> Experiment:
    included = members(rows, data, group)
    y = outcomes[included]
    leaky, clean = (predictors(rows, data, leak=leak)[included] for leak in (True, False))
    counted = Experiment(data, group, len(y), int(y.sum()), list(leaky.columns), {}, {})
    if np.bincount(y, minlength=2).min() < LEAST_PER_CLASS:
        return counted
    return counted._replace(
        as_published=validate(leaky.to_numpy(), y, LEARNERS, options),
        without_leak=validate(clean.to_numpy(), y, [BAGGED_SVM], options),
    )
