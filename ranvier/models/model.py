"""A trained model. It is always read from its saved bytes, so what scores is what was saved."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct
from numpy.typing import NDArray
from safetensors import SafetensorError

from ranvier.clinical.features import CNN_SCORE, cnn_variable
from ranvier.clinical.series import Floats
from ranvier.models.evaluation import CnnEvaluation, Evaluation
from ranvier.models.incidence import Incidence
from ranvier.models.recipes import Recipe
from ranvier.schemas.errors import RanvierError
from ranvier.schemas.rules import Rule

if TYPE_CHECKING:
    from ranvier.models.networks.saved import Cnn

FORMAT = 1
VERSION_LENGTH = 12

Arrays = Mapping[str, NDArray[Any]]


class Provenance(Struct, frozen=True):
    """The events that a model was trained on. `digest` is a hash of them all."""

    patients: int
    events: int
    simulated: bool
    first_date: str
    last_date: str
    digest: str


class FittedOutcome(Struct, frozen=True):
    rule: Rule
    horizons_years: list[int]
    learner: str
    evaluation: Evaluation


class Description(Struct, frozen=True, kw_only=True):
    """Everything in a model file but its arrays. A field added later needs a default."""

    format: int = FORMAT
    recipe: Recipe
    provenance: Provenance
    features: list[str]
    outcomes: dict[str, FittedOutcome]
    left_out: list[str]
    landmarks_drawn: int
    landmarks_offered: int
    median_visit_gap_days: int | None
    libraries: dict[str, str]
    cnn_version: str | None = None
    cnn_evaluation: CnnEvaluation | None = None
    ranges: dict[str, tuple[float, float]] = {}
    """The lowest and highest value of each feature in training."""


class Model:
    """`predict` takes a column for each of `features` and gives one for each of `columns`.

    `inputs` are the features as a timeline names them, where each CNN's scores are kept apart.
    The CNN is a file of its own, so `cnn` is set only on a model that has just been trained.
    """

    def __init__(self, content: bytes) -> None:
        """Read the bytes of a model file. Raises `RanvierError`."""
        self.content = content
        self.version = version_of(content)
        try:
            self.description, self.incidences = _read(content)
        except (SafetensorError, msgspec.DecodeError, KeyError, TypeError, ValueError) as error:
            raise RanvierError(f"not a Ranvier model ({error})") from None
        self.recipe = self.description.recipe
        self.provenance = self.description.provenance
        self.features = self.description.features
        self.cnn_version = self.description.cnn_version
        self.cnn: Cnn | None = None
        self.inputs = [
            cnn_variable(self.cnn_version) if self.cnn_version and name == CNN_SCORE else name
            for name in self.features
        ]
        self.outcomes = self.description.outcomes
        self.left_out = self.description.left_out
        self.columns = [
            (name, years) for name, each in self.outcomes.items() for years in each.horizons_years
        ]

    @classmethod
    def of(cls, description: Description, incidences: Mapping[str, Incidence]) -> Self:
        arrays = dict(pair for name, each in incidences.items() for pair in _arrays(each, name))
        # A single key, because safetensors writes several in an order that changes between runs.
        metadata = {"ranvier": msgspec.json.encode(description).decode()}
        return cls(safetensors.numpy.save(arrays, metadata))

    def predict(self, X: Floats) -> Floats:
        """Risks from 0 to 1, with NaN in X for what is missing. No row affects another."""
        if X.ndim != 2 or X.shape[1] != len(self.features):
            raise ValueError(f"expected rows of {len(self.features)} features, got {X.shape}")
        X = np.ascontiguousarray(X)
        return np.hstack(
            [
                self.incidences[name].risks(X, outcome.horizons_years)
                for name, outcome in self.outcomes.items()
            ]
        )


def version_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:VERSION_LENGTH]


def _read(content: bytes) -> tuple[Description, dict[str, Incidence]]:
    arrays = safetensors.numpy.load(content)
    header = msgspec.json.decode(content[8 : 8 + int.from_bytes(content[:8], "little")])
    written = msgspec.json.decode(header["__metadata__"]["ranvier"])
    if written["format"] > FORMAT:
        raise RanvierError(
            f"written in format {written['format']}, and this release reads up to format {FORMAT} "
            "(upgrade Ranvier)"
        )
    description = msgspec.convert(written, Description)
    incidences = {name: _part(Incidence, name, arrays) for name in description.outcomes}
    for name, outcome in description.outcomes.items():
        if not incidences[name].is_sound(len(description.features), outcome.horizons_years):
            raise ValueError(f"the arrays of {name} do not match its features and horizons")
    return description, incidences


def _arrays(part: Any, path: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """Every array and number inside nested dataclasses, named like `spms.event.score.weights`."""
    if is_dataclass(part):
        for field in fields(part):
            yield from _arrays(getattr(part, field.name), f"{path}.{field.name}")
    else:
        yield path, np.array(part, order="C")


def _part(kind: Any, path: str, arrays: Arrays) -> Any:
    if is_dataclass(kind) and isinstance(kind, type):
        return kind(*(_part(field.type, f"{path}.{field.name}", arrays) for field in fields(kind)))
    return float(arrays[path]) if kind is float else arrays[path]
