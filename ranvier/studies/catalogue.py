"""The published protocols by name. A study is imported only when it is run."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ranvier.studies.protocol import Study


@dataclass(frozen=True)
class Entry:
    question: str
    function: str
    """The study, as `package.module:function`."""
    network: str | None = None
    """The architecture for which lesion masks are prepared, if the study reads any."""

    def load(self) -> "Study":
        study: Study = resolve_name(self.function)
        return study


STUDIES = {
    "law2019": Entry(
        "Who with SPMS progresses in a two-year trial?", "ranvier.studies.law2019.tabular:run"
    ),
    "law2019-cnn": Entry(
        "The same, from lesion masks", "ranvier.studies.law2019.networks:run", network="lmdln"
    ),
    "zhao2017": Entry(
        "Whose EDSS is up by 1.5 at five years?", "ranvier.studies.zhao2017.study:run"
    ),
    "tayyab2023": Entry(
        "Who with CIS has new activity in two years?", "ranvier.studies.tayyab2023.study:run"
    ),
    "pinto2020": Entry(
        "Who turns secondary progressive, or severely disabled?",
        "ranvier.studies.pinto2020.study:run",
    ),
}
