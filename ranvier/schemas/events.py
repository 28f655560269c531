"""The events Ranvier accepts. Each field's unit, range and codes are declared here alone."""

import math
import re
from typing import Annotated, Literal, get_args

from msgspec import Struct

from ranvier.schemas import dates
from ranvier.schemas.measures import Kind, Measure, dated, measures_of, named, number, text

EDSS_SCALE = (0.0, *(half_points / 2 for half_points in range(2, 21)))

System = Literal[
    "pyramidal", "cerebellar", "brainstem", "sensory", "bowel_bladder", "visual", "cerebral",
    "spinal", "other",
]  # fmt: skip
Symptom = Literal[
    "fatigue", "visual", "sensory", "weakness", "spasticity", "ataxia", "gait", "bladder_bowel",
    "cognitive", "pain", "other",
]  # fmt: skip
Test = Literal["t25fw", "nhpt_dominant", "nhpt_nondominant", "pasat", "sdmt"]
Course = Literal["cis", "rrms", "spms", "ppms"]
Extra = dict[str, float | bool | str | None]

_EXTRA_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_MOST_EXTRAS = 200
_DAY_US = 86_400_000_000


class BaseEvent(
    Struct, tag_field="type", kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    # Together these two must fit PostgreSQL's index entry of 2,704 bytes, at four a character.
    source: Annotated[str, text("Sending system", longest=100)] = "default"
    id: Annotated[str, text("Identity within the source", longest=500)] | None = None
    recorded_at: Annotated[str, text("When the source wrote this version", 40)] | None = None
    simulated: Annotated[bool, named("Made up, not observed")] = False
    extra: Annotated[Extra, named("A site's own variables")] | None = None

    def __post_init__(self) -> None:
        if self.recorded_at is not None:
            _check_recorded_at(self.recorded_at)
        if self.extra:
            _check_extra(self.extra)


class DatedEvent(BaseEvent, kw_only=True):
    patient: Annotated[str, text("Patient")]
    date: Annotated[str, dated("Clinical day")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.patient = _checked_patient("patient", self.patient)
        self.date = _checked_date("date", self.date)


class Patient(DatedEvent, tag="patient", kw_only=True):
    """Who the patient is."""

    sex: Annotated[Literal["female", "male", "other"], named("Sex")] | None = None
    birth_date: Annotated[str, dated("Birth")] | None = None
    onset_date: Annotated[str, dated("First symptom")] | None = None
    diagnosis_date: Annotated[str, dated("Diagnosis")] | None = None
    death_date: Annotated[str, dated("Death")] | None = None
    race: Annotated[str, text("Race")] | None = None
    ethnicity: Annotated[str, text("Ethnicity")] | None = None
    family_history: Annotated[bool, named("MS in the family")] | None = None
    ever_smoked: Annotated[bool, named("Ever smoked")] | None = None
    onset_symptoms: Annotated[list[System], named("Systems affected at onset")] | None = None
    oligoclonal_bands: Annotated[bool, named("Oligoclonal bands in CSF")] | None = None
    evoked_potentials: Annotated[bool, named("Abnormal evoked potentials")] | None = None
    site: Annotated[str, text("Clinic")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for field in ("birth_date", "onset_date", "diagnosis_date", "death_date"):
            if (value := getattr(self, field)) is not None:
                by_year = field in ("birth_date", "onset_date")
                setattr(self, field, _checked_date(field, value, year_alone=by_year))
        for later in ("onset_date", "diagnosis_date", "death_date"):
            _check_order(self, "birth_date", later)
        _check_order(self, "onset_date", "death_date")


class Visit(DatedEvent, tag="visit", kw_only=True):
    """An examination. Visit events of one patient on one day form one visit."""

    edss: Annotated[float, number("EDSS", 0, 10)] | None = None
    fs_pyramidal: Annotated[int, number("Pyramidal score", 0, 6)] | None = None
    fs_cerebellar: Annotated[int, number("Cerebellar score", 0, 5)] | None = None
    fs_brainstem: Annotated[int, number("Brainstem score", 0, 5)] | None = None
    fs_sensory: Annotated[int, number("Sensory score", 0, 6)] | None = None
    fs_bowel_bladder: Annotated[int, number("Bowel and bladder score", 0, 6)] | None = None
    fs_visual: Annotated[int, number("Visual score", 0, 6)] | None = None
    fs_cerebral: Annotated[int, number("Cerebral score", 0, 5)] | None = None
    fs_other: Annotated[int, number("Other functions score", 0, 1)] | None = None
    # Hauser's index ends at 9; the Neurostatus ambulation score, which registries export, at 12.
    ambulation_index: Annotated[int, number("Ambulation score", 0, 12)] | None = None
    disease_step: Annotated[int, number("Disease step", 0, 6)] | None = None
    course: Annotated[Course, named("Disease course")] | None = None
    t25fw_s: Annotated[float, number("Timed 25-foot walk", 1, 180, "s")] | None = None
    nhpt_dominant_s: Annotated[float, number("Peg test, dominant hand", 5, 300, "s")] | None = None
    nhpt_nondominant_s: Annotated[float, number("Peg test, other hand", 5, 300, "s")] | None = None
    pasat: Annotated[int, number("PASAT-3, number correct", 0, 60)] | None = None
    sdmt: Annotated[int, number("SDMT, number correct", 0, 110)] | None = None
    unable: Annotated[list[Test], named("Tests that MS prevented")] | None = None
    nfl_pg_ml: Annotated[float, number("Blood neurofilament light", 0, 5000, "pg/mL")] | None = None
    disease_activity: Annotated[bool, named("Active disease, as judged at the visit")] | None = None
    symptoms: Annotated[list[Symptom], named("Symptoms")] | None = None
    routine: Annotated[bool, named("Routine visit")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.edss is not None and self.edss not in EDSS_SCALE:
            raise ValueError(f"EDSS {self.edss:g} is not on the scale (0, then 1 to 10 by 0.5)")


class Relapse(DatedEvent, tag="relapse", kw_only=True):
    """A relapse, dated at its onset."""

    systems: Annotated[list[System], named("Systems affected")] | None = None
    severity: Annotated[Literal["mild", "moderate", "severe"], named("Severity")] | None = None
    recovery: Annotated[Literal["full", "partial", "none"], named("Recovery")] | None = None
    recovery_date: Annotated[str, dated("When the recovery was judged")] | None = None
    hospitalised: Annotated[bool, named("Admitted to hospital")] | None = None
    ambulation_lost: Annotated[bool, named("Lost the ability to walk")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.recovery_date is not None:
            self.recovery_date = _checked_date("recovery_date", self.recovery_date)
            _check_order(self, "date", "recovery_date")


def _nucleus(label: str) -> object:
    # No nucleus is under 100 mm3, so a volume given in millilitres is caught.
    return number(label, 100, 20_000, "mm3")


class Mri(DatedEvent, tag="mri", kw_only=True):
    """A scan and its measures."""

    lesion_volume_mm3: Annotated[float, number("Lesion volume", 0, 400_000, "mm3")] | None = None
    lesion_count: Annotated[int, number("Lesions", 0, 5000)] | None = None
    new_lesions: Annotated[int, number("New or enlarging lesions", 0, 1000)] | None = None
    enhancing_lesions: Annotated[int, number("Enhancing lesions", 0, 1000)] | None = None
    spinal_lesions: Annotated[int, number("Spinal lesions", 0, 100)] | None = None
    scanner: Annotated[str, text("Scanner")] | None = None
    bpf: Annotated[float, number("Brain parenchymal fraction", 0.3, 1, "fraction")] | None = None
    thalamus_left_mm3: Annotated[float, _nucleus("Left thalamus")] | None = None
    thalamus_right_mm3: Annotated[float, _nucleus("Right thalamus")] | None = None
    putamen_left_mm3: Annotated[float, _nucleus("Left putamen")] | None = None
    putamen_right_mm3: Annotated[float, _nucleus("Right putamen")] | None = None
    caudate_left_mm3: Annotated[float, _nucleus("Left caudate")] | None = None
    caudate_right_mm3: Annotated[float, _nucleus("Right caudate")] | None = None
    pallidum_left_mm3: Annotated[float, _nucleus("Left pallidum")] | None = None
    pallidum_right_mm3: Annotated[float, _nucleus("Right pallidum")] | None = None
    lesion_mask: Annotated[str, text("Lesion mask file", 1000)] | None = None
    image: Annotated[str, text("Image file", 1000)] | None = None
    brain_mask: Annotated[str, text("Brain mask file", 1000)] | None = None
    segmentation: Annotated[str, text("Label map or aseg.stats file", 1000)] | None = None
    space: Annotated[Literal["native", "mni"], named("Space of the files")] | None = None


class Treatment(DatedEvent, tag="treatment", kw_only=True):
    """A course of a drug, dated at its start."""

    drug: Annotated[str, text("Drug")]
    end_date: Annotated[str, dated("First day off the drug")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.end_date is not None:
            self.end_date = _checked_date("end_date", self.end_date, planned=True)
            _check_order(self, "date", "end_date")


class Merge(DatedEvent, tag="merge", kw_only=True):
    """Two ids are one person: everything under `patient` now counts under `into`."""

    into: Annotated[str, text("Surviving patient")]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.into = _checked_patient("into", self.into)
        if self.into == self.patient:
            raise ValueError("a patient cannot be merged into itself")


class Retraction(BaseEvent, tag="retraction", kw_only=True):
    """An empty version of the event `target` of the same source."""

    target: Annotated[str, text("Id of the event withdrawn", longest=500)]
    patient: Annotated[str, text("Patient")] | None = None
    date: Annotated[str, dated("Clinical day")] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.date is not None:
            self.date = _checked_date("date", self.date)


Event = Patient | Visit | Relapse | Mri | Treatment | Merge | Retraction

EVENT_TYPES: dict[str, type[Event]] = {cls.__struct_config__.tag: cls for cls in get_args(Event)}
MRI_FILES = ("lesion_mask", "image", "brain_mask", "segmentation")
NUCLEI = tuple(name for name in Mri.__struct_fields__ if name.endswith(("left_mm3", "right_mm3")))


def type_of(event: Event) -> str:
    return str(event.__struct_config__.tag)


def own_measures(event_type: type[Event], *kinds: Kind) -> list[Measure]:
    """The fields particular to an event type, of the given kinds or of any."""
    return [
        measure
        for name, measure in measures_of(event_type).items()
        if name not in DatedEvent.__struct_fields__ and (not kinds or measure.kind in kinds)
    ]


def id_of(event: Event) -> str:
    """The id that, with the source, names what this event is a version of."""
    if isinstance(event, Retraction):
        return event.target
    if event.id is not None:
        return event.id
    derived = f"{type_of(event)}/{event.patient}/{event.date}"
    return f"{derived}/{event.drug.strip().lower()}" if isinstance(event, Treatment) else derived


def _checked_patient(field: str, patient: str) -> str:
    if not (stripped := patient.strip()):
        raise ValueError(f"{field} is blank")
    return stripped


def _checked_date(field: str, value: str, year_alone: bool = False, planned: bool = False) -> str:
    try:
        dates.day_of(value)
    except ValueError:
        raise ValueError(f"{field} {value!r} is not a date (write 2021-03-04 or 2021-03)") from None
    if len(value) == 4 and not year_alone:
        raise ValueError(f"{field} {value!r} needs at least a month (write 2021-03-04 or 2021-03)")
    # Somewhere it is already tomorrow.
    if not planned and dates.precedes(dates.date_of(dates.today() + 1), value):
        raise ValueError(f"{field} {value!r} is in the future")
    return value[:10]


def _check_order(event: DatedEvent, earlier: str, later: str) -> None:
    first, second = getattr(event, earlier), getattr(event, later)
    if first is not None and second is not None and dates.precedes(second, first):
        raise ValueError(f"{later} {second} is before {earlier} {first}")


def _check_recorded_at(value: str) -> None:
    try:
        recorded_us = dates.microseconds_of(value)
    except ValueError:
        raise ValueError(
            f"recorded_at {value!r} is not a time (write 2021-03-04T10:30:00Z)"
        ) from None
    if recorded_us > dates.now_us() + _DAY_US:
        raise ValueError(f"recorded_at {value!r} is in the future and would block corrections")


def _check_extra(extra: Extra) -> None:
    if len(extra) > _MOST_EXTRAS:
        raise ValueError(f"extra has {len(extra)} variables, and the limit is {_MOST_EXTRAS}")
    for name, value in extra.items():
        if not _EXTRA_NAME.fullmatch(name):
            raise ValueError(
                f"extra {name[:70]!r} is not a variable name (a letter, then up to 63 letters, "
                "digits or underscores)"
            )
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(f"extra {name} is not a finite number")
