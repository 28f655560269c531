"""What a model must pass before it scores a stream. One that failed there would stop all events."""

import numpy as np

from ranvier.clinical.features import parse_feature
from ranvier.imaging.extra import require
from ranvier.models.files import load_model
from ranvier.models.model import Model
from ranvier.schemas.errors import RanvierError
from ranvier.services.workspace import Workspace
from ranvier.store.database import Transaction


def vetted(workspace: Workspace, version: str) -> Model:
    """The model as a service would now read it, and so from its file and never from a cache."""
    model = load_model(workspace.models_folder, version)
    try:
        for name in model.inputs:
            parse_feature(name)
    except RanvierError as error:
        raise RanvierError(f"model {version} does not fit this release: {error}") from None
    if not np.isfinite(model.predict(np.full((1, len(model.features)), np.nan))).all():
        raise RanvierError(f"model {version} gives risks that are not numbers (train again)")
    if model.cnn_version is not None:
        from ranvier.models.networks.saved import load_cnn

        cnn = load_cnn(workspace.cnn_folder, model.cnn_version)
        require("torch", f"the CNN of model {version}")
        from ranvier.models.networks.scoring import CnnScorer

        CnnScorer(cnn, "cpu")  # refuses weights that do not fit the network
    return model


def check_cnn_is_live(workspace: Workspace, transaction: Transaction, model: Model) -> None:
    """Only a live model's CNN scores the scans, and without its scores a model is not itself."""
    if model.cnn_version and model.cnn_version not in workspace.live_cnns(transaction):
        raise RanvierError(
            f"model {model.version} has a CNN that no live model uses, so the scans here lack its "
            "scores (promote it in a copy of this workspace)"
        )
