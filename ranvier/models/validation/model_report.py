"""A trained model's report, in the order of TRIPOD+AI (Collins 2024). It names no patient."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import count

import msgspec
from threadpoolctl import threadpool_limits

from ranvier.clinical.features import CNN_SCORE
from ranvier.models.cohort import Cohort
from ranvier.models.held_out import HeldOut, Predictions
from ranvier.models.metrics import FEWEST_PATIENTS
from ranvier.models.model import Model
from ranvier.models.recipes import in_years
from ranvier.models.training import Training
from ranvier.models.validation import participants, performance, subgroups, transport
from ranvier.reports.document import Block, Cell, Column, Note, Paragraph, Report, Section, Table

_METHODS = (
    "Every day with a visit, relapse or scan is a landmark. From each, the model predicts with "
    "what was known on that day. It fits piecewise-constant hazards to all follow-up, censored "
    "or not, with death as a competing event. No class is resampled or reweighted.",
    "Scores come from cross-validation by patient. The handling of missing values, the choice of "
    "learner and the calibration are repeated inside each fold, and AUC compares landmarks of the "
    "same fold only. The comparators are the same kind of model on EDSS history alone, and the "
    "base rate of the training folds.",
    "A landmark whose state at the horizon is unknown is represented by those followed longer, "
    "through inverse probability of censoring weights (Graf 1999).",
    performance.READING_SCORES,
)
_LIMITS = (
    "The weights assume that leaving follow-up says nothing about the outcome. If the patients "
    "who worsen are the ones who stop coming, every risk here is too low.",
    "An outcome is seen only at a visit or scan, so a clinic that sees its patients more often "
    "records more events. Compare its visit density with this cohort's before using the model.",
    "Risks assume the care that this cohort received. They say nothing about a treatment's effect.",
    "All validation here is on one data set. A paper must add what the data cannot tell: setting, "
    "eligibility, how outcomes were assessed, ethics, funding, registration and "
    "patient involvement.",
)
_VALIDATIONS = {"later_years": "later years", "left_out_sites": "left-out sites"}


def model_report(
    training: Training,
    cohort: Cohort,
    site_names: Mapping[float, str],
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    model, source = training.model, training.model.provenance
    designs = {name: _designs(training, cohort, name) for name in model.outcomes}
    steps = count(1)
    total = sum(1 + sum(len(design.folds) for design in its) for its in designs.values())

    def step() -> None:
        on_step(next(steps), total)

    sections = [Section("Summary", [*_summary(model)]), Section("Data", [*_data(model, cohort)])]
    sections.append(Section("Methods", [*map(Paragraph, _METHODS), _recipe_table(model)]))
    with threadpool_limits(1):
        for name, held_out in training.held_out.items():
            sections += _cross_validation(name, held_out, cohort, site_names)
            step()
            for (key, title), design in zip(_VALIDATIONS.items(), designs[name], strict=True):
                found = design.run(cohort, name, step)
                blocks = [*_validation(name, key, design, found, model)]
                if found and key == "left_out_sites":
                    groups = subgroups.by_site(cohort.traits["site"][found.rows], site_names)
                    blocks += _by_group(name, "each_site", "Each left-out site", found, groups)
                sections.append(Section(f"{name}: {title}", blocks))
    sections.append(Section("Limits", [*map(Paragraph, _LIMITS)]))
    subtitle = (
        f"Recipe {model.recipe.name}. {source.patients:,} patients and {source.events:,} events, "
        f"{source.first_date} to {source.last_date}."
    )
    return Report(f"Evaluation of model {model.version}", sections, source.simulated, subtitle)


def _designs(training: Training, cohort: Cohort, name: str) -> list[transport.Design]:
    held_out = training.held_out[name]
    sample, rows = replace(training.samples[name], follow_up=held_out.follow_up), held_out.rows
    rule = training.model.outcomes[name].rule
    return [
        transport.later_years(sample, cohort.traits["day"][rows], rule),
        transport.left_out_sites(sample, cohort.traits["site"][rows]),
    ]


def _summary(model: Model) -> Iterator[Block]:
    judged = {
        _title(name, horizon.horizon_years): horizon
        for name, outcome in model.outcomes.items()
        for horizon in outcome.evaluation.horizons
    }
    rows: list[list[Cell]] = [
        [
            *(title, each.patients_with_event, each.observed_risk),
            *(each.model.auc, each.edss_history.auc, each.model.calibration_slope),
        ]
        for title, each in judged.items()
    ]
    scores = (Column(each, ".2f") for each in ("AUC", "AUC of EDSS history", "Calibration slope"))
    risk = Column("Observed risk", ".1%")
    caption = "Cross-validated performance, with 95% intervals."
    yield Table("summary", caption, ["Outcome", "Patients with the event", risk, *scores], rows)
    yield from (performance.weak_note(title) for title in judged if judged[title].is_weak)
    yield from map(Note, model.left_out)
    if cnn := model.description.cnn_evaluation:
        caption = f"The CNN's score alone, for {_title('worsening', cnn.horizon_years)}."
        aucs = Column("AUC", ".2f"), Column("AUC of lesion volume", ".2f")
        row: list[Cell] = [cnn.patients, cnn.scans, cnn.auc, cnn.lesion_volume_auc]
        yield Table("cnn", caption, ["Patients", "Scans", *aucs], [row])


def _data(model: Model, cohort: Cohort) -> Iterator[Block]:
    yield participants.visits_table(cohort.census)
    yield participants.missingness_table(cohort, model.recipe.features)
    libraries = ", ".join(map(" ".join, model.description.libraries.items()))
    yield Paragraph(f"The events have the digest {model.provenance.digest}. Software: {libraries}.")


def _recipe_table(model: Model) -> Table:
    rows: list[list[Cell]] = [
        [
            name,
            outcome.learner,
            len(outcome.evaluation.fold_learners),
            ", ".join(f"{k} = {v}" for k, v in msgspec.to_builtins(outcome.rule).items()).lower(),
        ]
        for name, outcome in model.outcomes.items()
    ]
    used, offered = len(model.features), len(model.recipe.features)
    caption = f"Outcomes and their rules. The model uses {used} of the recipe's {offered} features."
    return Table("outcomes", caption, ["Outcome", "Learner", "Folds", "Rule"], rows)


def _cross_validation(
    name: str, held_out: HeldOut, cohort: Cohort, site_names: Mapping[float, str]
) -> Iterator[Section]:
    outcomes = _by_horizon(name, held_out)
    flow, events = participants.flow_table(cohort, name), participants.events_table(name, outcomes)
    scores = performance.score_table(f"{name}_scores", "Cross-validated scores.", outcomes)
    yield Section(f"{name}: participants", [flow, events])
    yield Section(
        f"{name}: performance", [scores, *performance.calibration_and_benefit(name, outcomes)]
    )
    traits = {trait: values[held_out.rows] for trait, values in cohort.traits.items()}
    groups = subgroups.clinical_groups(traits, site_names)
    key = Paragraph(
        "By sex, age, course, EDSS and site, where the cohort records them. Age, course and EDSS "
        "are those at the landmark, so a patient can be in several groups. "
        f"A group is scored only with {FEWEST_PATIENTS} patients who had the event and "
        f"{FEWEST_PATIENTS} followed beyond the horizon."
    )
    tables = _by_group(name, "subgroups", "Subgroups", held_out, groups)
    yield Section(f"{name}: subgroups", [key, *tables])
    screening = Paragraph("Each landmark stands for one screening visit.")
    yield Section(
        f"{name}: trial enrichment", [screening, performance.enrichment_table(name, outcomes)]
    )


def _validation(
    name: str, key: str, design: transport.Design, found: HeldOut | None, model: Model
) -> Iterator[Block]:
    if found is None:
        yield Note(" ".join(["This validation cannot be done.", *design.why_not]))
        return
    yield Paragraph(design.description)
    if CNN_SCORE in model.features:
        yield Note("These refits omit the CNN's score, since the CNN learnt from the whole cohort.")
    caption = (
        f"Scores on {_VALIDATIONS[key]}: {len(found.follow_up.first_rows):,} patients and "
        f"{len(found.rows):,} landmarks."
    )
    yield performance.score_table(f"{name}_{key}", caption, _by_horizon(name, found))
    yield from map(Note, design.why_not)


def _by_group(
    name: str, key: str, caption: str, held_out: HeldOut, groups: subgroups.Groups
) -> Iterator[Block]:
    for years in held_out.horizons_years:
        yield from subgroups.subgroup_table(
            f"{name}_{key}_{years}y",
            f"{caption}: {_title(name, years)}.",
            held_out.at(years),
            groups,
        )
    yield from subgroups.hidden_note(held_out.follow_up, groups)


def _by_horizon(name: str, held_out: HeldOut) -> dict[str, Predictions]:
    return {_title(name, years): held_out.at(years) for years in held_out.horizons_years}


def _title(outcome: str, years: int) -> str:
    return f"{outcome} at {in_years(years)}"
