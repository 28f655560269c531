"""Putting a model live."""

from ranvier.models.model import Model
from ranvier.schemas.errors import RanvierError
from ranvier.services.workspace import Workspace
from ranvier.store import registry
from ranvier.store.database import Transaction


class SimulatedModelError(RanvierError):
    def __init__(self, model: Model) -> None:
        super().__init__(
            f"model {model.version} was trained on simulated patients, so it scores only in a "
            "workspace made by `ranvier demo` or `ranvier init --demo`"
        )


def check_may_score(transaction: Transaction, model: Model) -> None:
    if model.provenance.simulated and not registry.is_demo(transaction):
        raise SimulatedModelError(model)


def promote(workspace: Workspace, model: Model, *, replace: bool) -> list[str]:
    """Put the model live for its outcomes, or only for those that have none, and name them.

    Stored histories follow through `Pipeline.rescore`, or with their patient's next event.
    """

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
