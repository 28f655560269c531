"""FreeSurfer's table of volumes, stats/aseg.stats."""

import math
from dataclasses import dataclass
from io import BufferedIOBase

from ranvier.schemas.errors import InvalidImageError

_LARGEST_BYTES = 2**20
_CURE = "send stats/aseg.stats as FreeSurfer wrote it"


@dataclass(frozen=True, slots=True)
class AsegStats:
    volumes_mm3: dict[int, float]
    """By label number, since the names change between versions."""
    totals: dict[str, float]
    """The header's `Measure` lines, by their second name, such as `eTIV`."""


def is_aseg_stats(stream: BufferedIOBase) -> bool:
    start = _text(stream.read(64))
    stream.seek(0)
    return start.lstrip().startswith("#")


def read_aseg_stats(stream: BufferedIOBase) -> AsegStats:
    content = stream.read(_LARGEST_BYTES + 1)
    if len(content) > _LARGEST_BYTES:
        raise InvalidImageError(f"a text file of over 1 MiB is not an aseg.stats; {_CURE}")
    stats = AsegStats({}, {})
    columns: list[str] = []
    declared_rows = None
    for number, line in enumerate(_text(content).splitlines(), 1):
        try:
            match line.replace("#", "# ", 1).split():
                case ["#", "Measure", *_]:
                    _, name, *_, value, _unit = line.split(",")
                    stats.totals[name.strip()] = _amount(value)
                case ["#", "NRows", count]:
                    declared_rows = int(count)
                case ["#", "ColHeaders", *names]:
                    columns = names
                case [] | ["#", *_]:
                    pass
                case cells:
                    row = dict(zip(columns, cells, strict=True))
                    stats.volumes_mm3[int(row["SegId"])] = _amount(row["Volume_mm3"])
        except (ValueError, KeyError):
            raise InvalidImageError(f"line {number} is not as in an aseg.stats; {_CURE}") from None
    if not stats.volumes_mm3:
        raise InvalidImageError(f"the text has no table of volumes; {_CURE}")
    if declared_rows is not None and len(stats.volumes_mm3) < declared_rows:
        raise InvalidImageError(
            f"the table is truncated to {len(stats.volumes_mm3)} of {declared_rows} rows; {_CURE}"
        )
    return stats


def _text(content: bytes) -> str:
    # Only comments, which name users and folders, hold anything but ASCII.
    return content.decode("utf-8-sig", errors="replace")


def _amount(text: str) -> float:
    value = float(text)
    if not 0 <= value < math.inf:
        raise ValueError(text)
    return value
