"""A plain BentoML service that scores one row with the model that Ranvier saved."""

import os
from pathlib import Path

import bentoml
import numpy as np

from ranvier.models.files import load_model


@bentoml.service(logging={"access": {"enabled": False}})
class Scorer:
    def __init__(self) -> None:
        path = Path(os.environ["TEXTBOOK_MODEL"])
        self.model = load_model(path.parent, path.stem)

    @bentoml.api
    def predict(self, features: list[float | None]) -> list[float]:
        return self.model.predict(np.array([features], float))[0].tolist()
