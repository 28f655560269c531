"""Real servers on loopback, for the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import psycopg

ROOT = Path(__file__).parent.parent
RANVIER = [sys.executable, "-m", "ranvier"]


class MissingProgramError(Exception):
    pass


def program(name, *also_in):
    found = shutil.which(name, path=os.pathsep.join([*map(str, also_in), os.environ["PATH"]]))
    if found is None:
        raise MissingProgramError(f"{name} is not installed")
    return found


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


def wait_until(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.1)
    return result


@contextmanager
def running(command, log, **options):
    """A process that writes to the file `log`, and is stopped on the way out."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            **options,
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


def wait_for_start(process, log, is_up):
    def check():
        assert process.poll() is None, f"{process.args} ended early:\n{log.read_text()}"
        return is_up()

    wait_until(check, f"{process.args} to start", seconds=300)


@contextmanager
def kafka_broker():
    """Gives the address of a new Apache Kafka broker."""
    program("java")
    script = ROOT / "deploy" / "local-kafka"
    if subprocess.run([script, "--fetch"], capture_output=True).returncode:
        program("mvn")
        raise MissingProgramError("deploy/local-kafka --fetch could not download Kafka")
    port, controller_port = free_ports(2)
    with tempfile.TemporaryDirectory(prefix="ranvier-kafka-") as folder:
        log = Path(folder, "broker.log")
        with running([script, folder, port, controller_port], log) as broker:
            wait_for_start(broker, log, lambda: _kafka_answers(port))
            yield f"127.0.0.1:{port}"
            broker.kill()  # its data is about to be deleted


def _kafka_answers(port):
    from kafka import KafkaAdminClient

    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)):
            return False
    admin = KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{port}")
    brokers = admin.describe_cluster()["brokers"]
    admin.close()
    return brokers


class Postgres:
    def __init__(self, port, process):
        self.process = process
        self._url = f"postgresql://ranvier@127.0.0.1:{port}"
        self._databases = 0

    def is_up(self):
        try:
            psycopg.connect(f"{self._url}/postgres").close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        """Gives the URL of an empty database."""
        self._databases += 1
        with psycopg.connect(f"{self._url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE store{self._databases}")
        return f"{self._url}/store{self._databases}"


@contextmanager
def postgres_server(*settings):
    """Gives a new PostgreSQL server, with each of `settings` as `name=value`."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, postgres = program("initdb", *debian), program("postgres", *debian)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    (port,) = free_ports(1)
    with tempfile.TemporaryDirectory(prefix="ranvier-postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        data, log = Path(folder, "data"), Path(folder, "server.log")
        initialise = [initdb, "-D", data, "-U", "ranvier", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(initialise, user=user, cwd=folder, check=True, capture_output=True)
        options = [f"--{setting}" for setting in ("unix_socket_directories=", *settings)]
        command = [postgres, "-D", data, "-h", "127.0.0.1", "-p", port, *options]
        with running(command, log, user=user, cwd=folder) as process:
            server = Postgres(port, process)
            wait_for_start(process, log, server.is_up)
            yield server
            process.send_signal(signal.SIGQUIT)  # without waiting for clients


@contextmanager
def http_service(command, port, log, **options):
    """Gives the process of a BentoML service once it is ready."""

    def is_ready():
        try:
            return httpx.get(f"http://127.0.0.1:{port}/readyz", trust_env=False).is_success
        except httpx.TransportError:
            return False

    with running(command, log, **options) as process:
        wait_for_start(process, log, is_ready)
        yield process
