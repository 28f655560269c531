"""Running a BentoML service in this process."""

import socket
from typing import Any

import bentoml
import uvicorn

from ranvier.schemas.errors import RanvierError


class Server:
    """Listens from the moment it is made, so that a port in use is a plain error."""

    def __init__(self, service: bentoml.Service[Any], host: str, port: int) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            raise RanvierError(
                f"cannot listen on {host} port {port}: {error.strerror} (--port picks another)"
            ) from None
        # Accepted connections inherit this. Without it a small answer can wait 40 ms for an ACK.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        app = service.to_asgi()
        config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", lifespan="on")
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until SIGINT, SIGTERM or `stop`."""
        self._uvicorn.run([self._socket])

    @property
    def is_stopping(self) -> bool:
        return self._uvicorn.should_exit

    def stop(self) -> None:
        self._uvicorn.should_exit = True
