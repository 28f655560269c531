"""Ranvier as real processes: one service, or a cluster."""

import json
import subprocess
from contextlib import contextmanager
from types import SimpleNamespace

import httpx
import msgspec
import pytest

from ranvier.schemas.roles import ROLES
from ranvier.schemas.settings import Settings
from ranvier.services.kafka.progress import checked_progress
from ranvier.services.kafka.topics import ensure_topics
from ranvier.services.workspace import Workspace
from ranvier.store import outbox, tokens
from tests.servers import RANVIER, free_ports, http_service, running, wait_until
from tests.workspaces import environment, go_live


@contextmanager
def served(folder, command, model=None, settings=None, **options):
    (port,), log = free_ports(1), folder / "serve.log"
    env = environment(folder / "home", **(settings or {})) | {
        "BENTOML_HOME": str(folder / "bentoml")
    }
    with Workspace(folder / "home", Settings()) as workspace:
        if model:
            go_live(workspace, model)
        bearers = {
            role: {"Authorization": f"Bearer {token}"}
            for role in ROLES
            for token in [workspace.database.write(lambda tx, r=role: tokens.create(tx, r, ""))]
        }
        url = f"http://127.0.0.1:{port}"
        with (
            http_service([*command, "--port", port], port, log, env=env, **options) as process,
            httpx.Client(
                base_url=url, headers=bearers["admin"], trust_env=False, timeout=60
            ) as api,
        ):
            yield SimpleNamespace(
                api=api, bearers=bearers, workspace=workspace, log=log, process=process
            )


class Cluster:
    def __init__(self, stack, folder, kcat, **settings):
        self.stack, self.folder, self.kcat = stack, folder, kcat
        port, self.imaging_port = free_ports(2)
        self.settings = Settings(
            port=port, imaging_url=f"http://127.0.0.1:{self.imaging_port}", **settings
        )
        self.env = environment(folder / "home", **msgspec.structs.asdict(self.settings))
        self.workspace = stack.enter_context(Workspace(folder / "home", self.settings))
        self.worker_log = folder / "worker.log"
        ensure_topics(self.settings)

    def topic(self, name):
        return f"{self.settings.topic_prefix}.{name}"

    def start_service(self):
        command, log = [*RANVIER, "serve"], self.folder / "serve.log"
        return self.stack.enter_context(
            http_service(command, self.settings.port, log, env=self.env)
        )

    def start_imaging_service(self):
        command, log = (
            [*RANVIER, "serve", "--imaging", "--port", self.imaging_port],
            self.folder / "imaging.log",
        )
        return self.stack.enter_context(http_service(command, self.imaging_port, log, env=self.env))

    def start_worker(self):
        return self.stack.enter_context(
            running([*RANVIER, "worker"], self.worker_log, env=self.env)
        )

    def produce(self, *events, topic="visits", codec="none"):
        """Write unkeyed records with kcat, as a producer that knows nothing of Ranvier would."""
        lines = [e if isinstance(e, bytes) else msgspec.json.encode(e) for e in events]
        self._kcat("-P", "-z", codec, "-t", self.topic(topic), input=b"\n".join(lines))

    def read(self, name):
        return [json.loads(m) for m in self._kcat("-Ceq", "-t", self.topic(name)).splitlines()]

    def lag(self):
        return sum(progress.lag for progress in checked_progress(self.workspace).values())

    def wait_until_drained(self):
        def is_drained():
            lag = self.lag()
            with self.workspace.database.read() as transaction:
                return lag == 0 and outbox.count(transaction) == 0

        try:
            wait_until(is_drained, "the workers")
        except TimeoutError:
            pytest.fail(self.worker_log.read_text())

    def published_risks(self):
        """What a consumer holds after keeping the highest sequence of each key."""
        messages = sorted(self.read("predictions"), key=lambda message: message["sequence"])
        folded = {key_of(message): message["risk"] for message in messages}
        return {key: risk for key, risk in folded.items() if risk is not None}

    def _kcat(self, *arguments, **options):
        command = [self.kcat, "-b", self.settings.kafka_brokers, *arguments]
        return subprocess.run(
            command, capture_output=True, check=True, timeout=60, **options
        ).stdout


def key_of(row):
    return row["patient"], row["date"], row["outcome"], int(row["horizon_years"])


def risks_in(rows):
    return {key_of(row): float(row["risk"]) for row in rows}
