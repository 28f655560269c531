"""How far the store has got in each input partition, against what Kafka holds."""

from collections.abc import Iterable
from typing import NamedTuple

from ranvier.schemas.errors import RanvierError
from ranvier.schemas.records import Position
from ranvier.services.kafka.topics import Log, Topics, describe_logs
from ranvier.services.workspace import Workspace
from ranvier.store import positions


class RecordsLostError(RanvierError):
    def __init__(self, position: Position) -> None:
        super().__init__(
            f"{position.topic} partition {position.partition} no longer holds offset "
            f"{position.next_offset}, which is next to be applied, so events may be lost. Send "
            "them again from their source, then run `ranvier topics --accept-loss`"
        )


class Progress(NamedTuple):
    log: Log
    position: Position

    @property
    def lag(self) -> int:
        return max(self.log.end_offset - self.position.next_offset, 0)

    @property
    def is_lost(self) -> bool:
        return not self.log.first_offset <= self.position.next_offset <= self.log.end_offset


def input_logs(workspace: Workspace) -> list[Log]:
    inputs = Topics.of(workspace.settings).inputs
    return [log for log in describe_logs(workspace.settings).values() if log.topic in inputs]


def progress_in(workspace: Workspace, logs: Iterable[Log]) -> dict[tuple[str, int], Progress]:
    """A partition that is new to the store, or of a re-created topic, starts at offset 0.

    It does not start at the oldest record held, because retention may have taken events that were
    acknowledged and never applied.
    """
    with workspace.database.read() as transaction:
        stored = {position[:3]: position for position in positions.load(transaction)}
    return {
        log[:2]: Progress(log, stored.get(log[:3]) or Position(*log[:3], next_offset=0))
        for log in logs
    }


def checked_progress(workspace: Workspace) -> dict[tuple[str, int], Progress]:
    """Progress that is safe to judge as lost, even while other workers are moving on."""
    progress = progress_in(workspace, input_logs(workspace))
    ends = {log[:3]: log.end_offset for log in input_logs(workspace)}
    return {
        key: Progress(log._replace(end_offset=ends.get(log[:3], log.end_offset)), position)
        for key, (log, position) in progress.items()
    }


def accept_loss(workspace: Workspace) -> int:
    """Restart each partition whose next record is gone from its oldest one, and count them."""
    moves = [
        (progress.position, progress.position._replace(next_offset=progress.log.first_offset))
        for progress in checked_progress(workspace).values()
        if progress.is_lost
    ]
    workspace.database.write(lambda transaction: positions.advance(transaction, moves))
    return len(moves)
