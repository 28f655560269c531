"""Scoring through the BentoML services, one request for each batch."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import httpx
import msgspec
import numpy as np

from ranvier.clinical.series import Floats
from ranvier.models.model import Model
from ranvier.schemas.api import RisksRequest, ScanScoresRequest
from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.schemas.settings import Settings
from ranvier.services.matrices import pack, unpack
from ranvier.services.workspace import Workspace
from ranvier.store import tokens

_VALUES_PER_REQUEST = 1_000_000  # 11 MB once packed, which the service's limit allows
_SCANS_PER_REQUEST = 32
_CURE = "it needs this workspace's store and folder"


class RemoteScorer:
    def __init__(self, client: httpx.Client, settings: Settings) -> None:
        self._client = client
        self._scorer_url = settings.scorer_url or f"http://127.0.0.1:{settings.port}"
        self._imaging_url = settings.imaging_url or f"http://127.0.0.1:{settings.port + 1}"

    def risks(self, model: Model, features: Floats) -> Floats:
        step, parts = _VALUES_PER_REQUEST // max(len(model.features), 1), []
        for start in range(0, len(features), step):
            request = RisksRequest(model.version, pack(features[start : start + step]))
            answer = self._post(self._scorer_url, "/v1/risks", request, "ranvier serve")
            parts.append(unpack(answer["risks"], len(model.columns)))
        return np.vstack(parts)

    def scan_scores(self, cnn: str, analyses: Sequence[str]) -> list[float]:
        scans, scores = [(cnn, analysis) for analysis in analyses], []
        for start in range(0, len(scans), _SCANS_PER_REQUEST):
            request = ScanScoresRequest(scans[start : start + _SCANS_PER_REQUEST])
            scores += self._post(
                self._imaging_url, "/v1/scan-scores", request, "ranvier serve --imaging"
            )
        if None in scores:
            raise UnavailableError(f"the imaging service cannot score with CNN {cnn} ({_CURE})")
        return scores

    def _post(self, url: str, path: str, request: object, command: str) -> Any:
        try:
            response = self._client.post(
                url.rstrip("/") + path, content=msgspec.json.encode(request)
            )
        except httpx.HTTPError as error:
            raise UnavailableError(
                f"{url} cannot be reached ({error}; is `{command}` running?)"
            ) from None
        if response.status_code == httpx.codes.UNAUTHORIZED:  # waiting would not cure it
            raise RanvierError(
                f"`{command}` at {url} does not know this worker's token: it uses another store, "
                "or the token was revoked or lost in a restore (start the worker again)"
            )
        if response.status_code != httpx.codes.OK:
            raise UnavailableError(
                f"`{command}` at {url} answered {response.status_code} ({_CURE})"
            )
        return msgspec.json.decode(response.content)


@contextmanager
def remote_scorer(workspace: Workspace) -> Iterator[RemoteScorer]:
    """A worker can write to the store anyway, so it makes its own token and needs no secret."""
    database, name = workspace.database, f"worker on {socket.gethostname()}"
    token = database.write(lambda tx: tokens.create(tx, "score", name))
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        # Patients' features must not follow a proxy variable that was set for something else.
        with httpx.Client(headers=headers, timeout=60, trust_env=False) as client:
            yield RemoteScorer(client, workspace.settings)
    finally:
        with suppress(UnavailableError):
            database.write(lambda tx: tokens.revoke(tx, tokens.handle_of(token)))
