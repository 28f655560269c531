"""Which ids are one person, and which of them survives."""

from collections.abc import Iterable

from ranvier.schemas.intake import Notice
from ranvier.schemas.records import MergeLink


class MergeGroups:
    """Chains of merges are followed to their end.

    Of several merges of one id (a fork), the one with the latest date is followed, and then the
    highest target. In a cycle the lowest id survives. Neither rule depends on arrival order.
    """

    def __init__(self, links: Iterable[MergeLink]) -> None:
        self.notices: list[Notice] = []
        ranked = sorted(links, key=lambda link: (link.day, link.into))
        self._into = {link.patient: link.into for link in ranked}
        for patient, into, _ in ranked:
            if into != self._into[patient]:
                message = f"merged into both {into} and {self._into[patient]}; the latter counts"
                self.notices.append(Notice("merge_fork", patient, message))

        self._survivors = {patient: self._follow(patient) for patient in self._into}
        self._absorbed: dict[str, list[str]] = {}
        for patient, survivor in self._survivors.items():
            if patient != survivor:
                self._absorbed.setdefault(survivor, []).append(patient)

    def survivor(self, patient: str) -> str:
        return self._survivors.get(patient, patient)

    def members(self, survivor: str) -> list[str]:
        return [survivor, *self._absorbed.get(survivor, ())]

    def _follow(self, start: str) -> str:
        steps: dict[str, int] = {}
        patient = start
        while patient in self._into and patient not in steps:
            steps[patient] = len(steps)
            patient = self._into[patient]
        if patient not in steps:
            return patient
        cycle = sorted(list(steps)[steps[patient] :])
        if start == cycle[0]:
            message = f"the merges of {', '.join(cycle)} form a cycle; {start} survives"
            self.notices.append(Notice("merge_cycle", start, message))
        return cycle[0]
