"""Scoring through the BentoML service, one request for each batch."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import httpx
import msgspec
import numpy as np

from ranvier.clinical.series import Floats
from ranvier.models.model import Model
from ranvier.schemas.errors import RanvierError, UnavailableError
from ranvier.services.forecasting import Scorer
from ranvier.services.matrices import pack, unpack
from ranvier.services.workspace import Workspace
from ranvier.store import tokens

_VALUES_PER_REQUEST = 1_000_000  # 11 MB once packed, which the service's limit allows


@contextmanager
def remote_scorer(workspace: Workspace) -> Iterator[Scorer]:
    """A worker can write to the store anyway, so it makes its own token and needs no secret."""
    settings, database = workspace.settings, workspace.database
    url = settings.scorer_url or f"http://127.0.0.1:{settings.port}"
    if not url.startswith(("http://", "https://")):
        raise RanvierError("scorer_url must look like http://host:port")
    token = database.write(
        lambda tx: tokens.create(tx, "score", f"worker on {socket.gethostname()}")
    )
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    try:
        # Patients' features must not follow a proxy variable that was set for something else.
        with httpx.Client(base_url=url, headers=headers, timeout=30, trust_env=False) as client:
            yield partial(_score, client)
    finally:
        with suppress(UnavailableError):
            database.write(lambda tx: tokens.revoke(tx, tokens.handle_of(token)))


def _score(client: httpx.Client, model: Model, features: Floats) -> Floats:
    step = _VALUES_PER_REQUEST // max(len(model.features), 1)
    parts = (features[start : start + step] for start in range(0, len(features), step))
    return np.vstack([_request(client, model, part) for part in parts])


def _request(client: httpx.Client, model: Model, features: Floats) -> Floats:
    body = msgspec.json.encode({"model": model.version, "features": pack(features)})
    try:
        response = client.post("/v1/risks", content=body)
    except httpx.HTTPError as error:
        raise UnavailableError(
            f"the scorer at {client.base_url} cannot be reached ({error}; "
            "is `ranvier serve` running?)"
        ) from None
    if response.status_code != httpx.codes.OK:
        raise UnavailableError(
            f"the scorer at {client.base_url} answered {response.status_code} for model "
            f"{model.version} (it needs this workspace's store and model folder)"
        )
    return unpack(msgspec.json.decode(response.content)["risks"], len(model.columns))
