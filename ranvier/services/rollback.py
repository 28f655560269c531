"""Undoing the last promotion."""

from collections.abc import Iterable

from ranvier.schemas.errors import RanvierError
from ranvier.services.promotion import check_may_score
from ranvier.services.vetting import vetted
from ranvier.services.workspace import Workspace
from ranvier.store import registry
from ranvier.store.database import Transaction
from ranvier.store.registry import Promotion


def roll_back(workspace: Workspace) -> dict[str, str]:
    """Put back the models that the last promotion replaced, and give them by outcome.

    The replaced model's own file is not read, so a rollback is also the cure for a damaged one.
    """
    with workspace.database.read() as transaction:
        history = registry.history(transaction)
    earlier = _replaced_last(history)
    if not earlier:
        raise RanvierError("no live model replaced another, so there is nothing to roll back to")
    models = [vetted(workspace, version) for version in sorted(set(earlier.values()))]

    def work(transaction: Transaction) -> None:
        if registry.history(transaction) != history:
            raise RanvierError("the live models have just changed (see `ranvier models list`)")
        for model in models:
            check_may_score(transaction, model)
            outcomes = [name for name, version in earlier.items() if version == model.version]
            registry.promote(transaction, model.version, outcomes)

    workspace.database.write(work, access="exclusive")
    return earlier


def _replaced_last(history: Iterable[Promotion]) -> dict[str, str]:
    """A return to the model before undoes a promotion, so a second rollback goes further back."""
    standing: dict[str, list[Promotion]] = {}
    for promotion in history:
        own = standing.setdefault(promotion.outcome, [])
        if len(own) > 1 and own[-2].version == promotion.version:
            own.pop()
        else:
            own.append(promotion)
    undoable = {outcome: own for outcome, own in standing.items() if len(own) > 1}
    last = max((own[-1].number for own in undoable.values()), default=0)
    return {outcome: own[-2].version for outcome, own in undoable.items() if own[-1].number == last}
