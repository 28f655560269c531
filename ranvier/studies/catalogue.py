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
}
