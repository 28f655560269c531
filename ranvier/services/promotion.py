"""Registering a model, and putting it live."""

from pathlib import Path

from ranvier.models.files import load_model, save_content, save_model
from ranvier.models.model import Model
from ranvier.schemas.errors import RanvierError
from ranvier.services.vetting import vetted
from ranvier.services.workspace import Workspace, cnn_folder_in
from ranvier.store import registry
from ranvier.store.database import Transaction


class SimulatedModelError(RanvierError):
    def __init__(self, model: Model) -> None:
        super().__init__(
            f"model {model.version} was trained on simulated patients, so it scores only in a "
            "workspace made by `ranvier demo` or `ranvier init --demo`"
        )


def register(workspace: Workspace, model: Model) -> None:
    if model.cnn is not None:
        save_content(model.cnn.content, workspace.cnn_folder)
    save_model(model, workspace.models_folder)
    workspace.database.write(lambda transaction: registry.register(transaction, model.version))


def import_model(workspace: Workspace, file: Path) -> Model:
    """The file must have kept its name, which is the hash that shows it to be undamaged."""
    model = load_model(file.parent, file.stem)
    if model.cnn_version is not None:
        from ranvier.models.networks.saved import load_cnn

        model.cnn = load_cnn(cnn_folder_in(file.parent), model.cnn_version)
    register(workspace, model)
    return model


def check_may_score(transaction: Transaction, model: Model) -> None:
    if model.provenance.simulated and not registry.is_demo(transaction):
        raise SimulatedModelError(model)


def promote(workspace: Workspace, model: Model, *, replace: bool) -> list[str]:
    """Put the model live for its outcomes, or only for those that have none, and name them.

    Stored histories follow through `Pipeline.rescore`, or with their patient's next event.
    """
    vetted(workspace, model.version)

    def work(transaction: Transaction) -> list[str]:
        check_may_score(transaction, model)
        live = registry.live(transaction).versions
        outcomes = [
            outcome
            for outcome in model.outcomes
            if outcome not in live or (replace and live[outcome] != model.version)
        ]
        registry.promote(transaction, model.version, outcomes)
        return outcomes

    return workspace.database.write(work, access="exclusive")
