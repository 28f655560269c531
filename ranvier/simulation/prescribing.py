"""Usual care: start on diagnosis, escalate on breakthrough, and stop with age or intolerance."""

from random import Random

from ranvier.clinical.drugs import efficacy_of
from ranvier.simulation.disease import Disease, Prescription

# By position in `EFFICACY_CLASSES`.
DRUGS = {
    1: ("interferon beta-1a", "interferon beta-1b", "glatiramer acetate", "teriflunomide"),
    2: ("dimethyl fumarate", "fingolimod", "cladribine"),
    3: ("natalizumab", "ocrelizumab", "ofatumumab", "rituximab"),
}
_HIGHEST = max(DRUGS)

# Chances at each quarterly review.
_START = {"cis": 0.06, "rrms": 0.2, "spms": 0.02, "ppms": 0.01}
_ESCALATE_AFTER_RELAPSE = 0.4
_STOP = 0.02
_STOP_WHEN_OLDER = 0.05
_OLDER_YEARS = 58


def efficacy_in_force(disease: Disease) -> int:
    """The class of the drug whose course is still open, or 0."""
    if not disease.prescriptions or disease.prescriptions[-1].end is not None:
        return 0
    return efficacy_of(disease.prescriptions[-1].drug)


def review_treatment(rng: Random, disease: Disease, day: int, relapsed: bool) -> None:
    efficacy, chance = efficacy_in_force(disease), rng.random()
    older = disease.traits.age_on(day) > _OLDER_YEARS
    if not efficacy:
        if not older and chance < _START[disease.course_on(day)]:
            _start(rng, disease, day, _first_choice(rng, disease))
    elif relapsed and efficacy < _HIGHEST and chance < _ESCALATE_AFTER_RELAPSE:
        _stop(disease, day)
        _start(rng, disease, day, rng.randint(efficacy + 1, _HIGHEST))
    elif chance < (_STOP_WHEN_OLDER if older else _STOP):
        _stop(disease, day)


def _first_choice(rng: Random, disease: Disease) -> int:
    if disease.prescriptions:
        return efficacy_of(disease.prescriptions[-1].drug)
    if disease.traits.entry_course == "ppms":
        return _HIGHEST
    return rng.choices(list(DRUGS), (0.65, 0.22, 0.13))[0]


def _start(rng: Random, disease: Disease, day: int, efficacy: int) -> None:
    disease.prescriptions.append(Prescription(rng.choice(DRUGS[efficacy]), day))


def _stop(disease: Disease, day: int) -> None:
    disease.prescriptions[-1] = disease.prescriptions[-1]._replace(end=day)
