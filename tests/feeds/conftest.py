from dataclasses import dataclass

import msgspec
import pytest

from ranvier.feeds.files import read_file
from ranvier.feeds.mapping import load_mapping
from ranvier.schemas.intake import Arrival, Notice, Refusal


@dataclass
class Reading:
    events: list[dict]
    places: list[str]
    refusals: list[Refusal]
    notices: list[Notice]

    def values(self, field):
        return [event.get(field) for event in self.events]


@pytest.fixture
def read(tmp_path):
    """Save a file, and perhaps a mapping file, and read it."""

    def read(content, mapping=None, name="visits.csv"):
        path, mapping_path = tmp_path / name, tmp_path / "map.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        if mapping is not None:
            mapping_path.write_text(mapping, encoding="utf-8")
        results = list(read_file(path, None if mapping is None else load_mapping(mapping_path)))
        arrivals = [result for result in results if isinstance(result, Arrival)]
        return Reading(
            [msgspec.to_builtins(arrival.event) for arrival in arrivals],
            [arrival.place for arrival in arrivals],
            [result for result in results if isinstance(result, Refusal)],
            [result for result in results if isinstance(result, Notice)],
        )

    return read
