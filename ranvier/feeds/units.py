"""Units that a table may use, and their sizes in the units that events use."""

from decimal import Decimal

_SIZES = {
    "mm3": {"mm3": "1", "uL": "1", "mL": "1000", "cm3": "1000", "cc": "1000"},
    "s": {"s": "1", "ms": "0.001", "min": "60"},
    "fraction": {"fraction": "1", "percent": "0.01", "%": "0.01"},
    "pg/mL": {"pg/mL": "1", "ng/L": "1", "ng/mL": "1000"},
}


def units_for(event_unit: str) -> list[str]:
    """The units that can be converted to `event_unit`."""
    return list(_SIZES.get(event_unit, ()))


def size_of(unit: str, event_unit: str) -> Decimal | None:
    """One `unit` in `event_unit`, if they fit. Decimal, so that 1.1 mL is exactly 1100 mm3."""
    sizes = {name.lower(): size for name, size in _SIZES.get(event_unit, {}).items()}
    size = sizes.get(unit.lower().replace("³", "3").replace("µ", "u"))
    return None if size is None else Decimal(size)
