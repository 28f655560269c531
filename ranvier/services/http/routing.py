"""How a route is declared, once, for the router, the guard and the OpenAPI document."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple, Protocol, TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from ranvier.imaging.files import LARGEST_FILE_BYTES
from ranvier.schemas.roles import Role
from ranvier.services.intake import Intake
from ranvier.services.workspace import Workspace

T = TypeVar("T")

LARGEST_BODY_BYTES = 16_000_000


class Running(Protocol):
    workspace: Workspace
    intake: Intake


class Call(NamedTuple):
    service: Running
    request: Request
    body: IO[bytes]


@dataclass(frozen=True)
class Endpoint:
    method: str
    path: str
    summary: str
    role: Role | None
    """The role needed besides `admin`. None lets any token in."""
    handler: Callable[[Call], Response] | None = None
    """None where BentoML itself does the routing."""
    takes: Any = None
    gives: Any = None
    query: dict[str, tuple[str, str]] = field(default_factory=dict)
    """The JSON type and the meaning of each query parameter."""
    is_public: bool = False
    is_upload: bool = False
    """The body is a file, which goes to disk as it arrives."""

    @property
    def largest_body_bytes(self) -> int:
        return LARGEST_FILE_BYTES if self.is_upload else LARGEST_BODY_BYTES


def answer(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")


def found(content: T | None) -> T:
    if content is None:
        raise HTTPException(404, "no event has named this patient")
    return content
