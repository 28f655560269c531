"""What a model is asked to learn: which outcomes, how far ahead, and from which features."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from ranvier.clinical.drugs import EFFICACY_CLASSES
from ranvier.clinical.features import CNN_SCORE, parse_feature
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.events import EDSS_SCALE
from ranvier.schemas.rules import DEFAULT_RULES, Rule

Years = Annotated[int, Meta(ge=1, le=30)]
CnnChoice = Literal["compact", "lmdln", "none"]
_OUTCOME_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


class Outcome(Struct, frozen=True, forbid_unknown_fields=True):
    rule: Rule
    horizons_years: Annotated[list[Years], Meta(min_length=1)]


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """`core_features` are the few of `features` that a small cohort can afford.

    `cnn` is the network that learns the feature `cnn_score` from lesion masks.
    """

    name: Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,80}\Z")]
    features: Annotated[list[str], Meta(min_length=1)]
    core_features: list[str]
    outcomes: Annotated[dict[str, Outcome], Meta(min_length=1)]
    cnn: CnnChoice = "none"

    @property
    def cnn_outcome(self) -> Outcome:
        """The CNN learns worsening, by the default rule if the recipe has none of that name."""
        return self.outcomes.get("worsening", DEFAULT_RECIPE.outcomes["worsening"])


def _names(variable: str, readings: str) -> list[str]:
    return [variable, *(f"{variable}_{reading}" for reading in readings.split())]


EDSS_HISTORY = [
    *_names(
        "edss",
        """days_since change
        mean_accumulative median_accumulative sd_accumulative mode_accumulative slope_accumulative
        mean_last_24m min_last_24m max_last_24m slope_last_24m mean_last_12m sd_last_12m""",
    ),
    *_names("clear_edss", "days_since"),
    *(f"edss_is_{score:g}" for score in EDSS_SCALE if score <= 8),
]
_SYSTEMS = (
    "pyramidal",
    "cerebellar",
    "brainstem",
    "sensory",
    "bowel_bladder",
    "visual",
    "cerebral",
)

DEFAULT_RECIPE = Recipe(
    name="default",
    features=[
        *("age_years", "onset_age_years", "disease_duration_years", "followed_years"),
        *("sex_is_male", "ever_smoked", "oligoclonal_bands"),
        *("course_is_cis", "course_is_rrms", "course_is_spms", "course_is_ppms"),
        *EDSS_HISTORY,
        *(name for system in _SYSTEMS for name in _names(f"fs_{system}", "mean_accumulative")),
        *_names("ambulation_index", "mean_accumulative"),
        *_names("t25fw_s", "change mean_last_12m"),
        *_names("msfc_arm", "change mean_last_12m"),
        "msfc_cognition",
        *_names("msfc", "change slope_accumulative"),
        *_names("sdmt", "change"),
        *_names("nfl_pg_ml", "mean_accumulative"),
        "visit_count_last_12m",
        *("relapse_days_since", "relapse_count_ever"),
        *("relapse_count_last_3m", "relapse_count_last_12m", "relapse_count_last_24m"),
        *("relapse_severity_mean_ever", "relapse_recovery_mean_ever"),
        *(f"treatment_is_{efficacy}" for efficacy in EFFICACY_CLASSES),
        *("treatment_start_days_since", "treatment_start_count_ever"),
        "mri_days_since",
        *_names("lesion_volume_mm3", "slope_ever"),
        *("lesion_count", "spinal_lesions"),
        *_names("new_lesions", "mean_ever"),
        *_names("enhancing_lesions", "mean_ever"),
        *_names("bpf", "slope_ever"),
        *_names("thalamus_left_mm3", "slope_ever"),
        *_names("thalamus_right_mm3", "slope_ever"),
        *(
            f"{nucleus}_{side}_mm3"
            for nucleus in ("putamen", "caudate", "pallidum")
            for side in ("left", "right")
        ),
        CNN_SCORE,
    ],
    core_features=[
        *("age_years", "disease_duration_years", "course_is_cis", "course_is_rrms"),
        *("edss", "edss_mean_accumulative", "clear_edss", "msfc_arm"),
        *("relapse_count_last_24m", "treatment_is_high"),
        *("lesion_count", "new_lesions_mean_ever", CNN_SCORE),
    ],
    outcomes={
        "worsening": Outcome(DEFAULT_RULES["worsening"], [1, 2, 5]),
        "spms": Outcome(DEFAULT_RULES["spms"], [2, 5]),
        "activity": Outcome(DEFAULT_RULES["activity"], [1, 2]),
    },
    cnn="compact",
)


class _RecipeFile(Struct, forbid_unknown_fields=True):
    name: str | None = None
    features: list[str] = msgspec.field(default_factory=DEFAULT_RECIPE.features.copy)
    more_features: list[str] = []
    core_features: list[str] | None = None
    outcomes: dict[str, dict[str, Any]] | None = None
    cnn: CnnChoice | None = None


def load_recipe(name_or_file: str) -> Recipe:
    """The default recipe, or a TOML file whose omitted parts are the default's."""
    if name_or_file == DEFAULT_RECIPE.name:
        return DEFAULT_RECIPE
    path = Path(name_or_file)
    try:
        written = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _RecipeFile)
        return _completed(written, path.stem)
    except OSError as error:
        raise RanvierError(
            f"recipe {path}: {error.strerror} (give `default` or the path of a TOML file)"
        ) from None
    except (ValueError, msgspec.ValidationError, RanvierError) as error:
        raise RanvierError(f"recipe {path}: {error}") from None


def _completed(written: _RecipeFile, file_name: str) -> Recipe:
    core = written.core_features
    features = list(dict.fromkeys([*written.features, *written.more_features, *(core or [])]))
    for name in features:
        if parse_feature(name).variable.startswith(CNN_SCORE) and name != CNN_SCORE:
            raise RanvierError(
                f"{name!r} cannot be learnt from (use {CNN_SCORE!r}, the latest score)"
            )
    cnn = written.cnn or (DEFAULT_RECIPE.cnn if CNN_SCORE in features else "none")
    if cnn != "none" and CNN_SCORE not in features:
        features.append(CNN_SCORE)
    if core is None:
        core = [name for name in DEFAULT_RECIPE.core_features if name in features]
    tables = written.outcomes
    if tables is None:
        tables = {name: {} for name in DEFAULT_RECIPE.outcomes}
    outcomes = {name: _outcome(name, table) for name, table in tables.items()}
    fields = {"features": features, "core_features": core, "outcomes": outcomes, "cnn": cnn}
    return msgspec.convert({"name": written.name or file_name, **fields}, Recipe)


def _outcome(name: str, table: dict[str, Any]) -> Outcome:
    """A table names its `rule`, unless it is named for one, and lists that rule's options."""
    if not _OUTCOME_NAME.fullmatch(name):
        raise RanvierError(
            f"outcome {name!r} needs a name of lower-case letters, digits and underscores, "
            "40 at most, that begins with a letter"
        )
    options = dict(table)
    rule = options.pop("rule", name)
    if not isinstance(rule, str) or rule not in DEFAULT_RECIPE.outcomes:
        rules = ", ".join(DEFAULT_RECIPE.outcomes)
        raise RanvierError(f"outcome {name!r} needs a `rule` (one of {rules})")
    default = DEFAULT_RECIPE.outcomes[rule]
    horizons = options.pop("horizons_years", default.horizons_years)
    fields = {"rule": msgspec.to_builtins(default.rule) | options, "horizons_years": horizons}
    try:
        outcome = msgspec.convert(fields, Outcome)
    except msgspec.ValidationError as error:
        raise RanvierError(f"outcome {name!r}: {error}") from None
    return Outcome(outcome.rule, sorted(set(outcome.horizons_years)))


def in_years(horizon_years: int) -> str:
    return "1 year" if horizon_years == 1 else f"{horizon_years} years"
