"""What a token may do."""

from typing import Literal, get_args

Role = Literal["ingest", "read", "score", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
