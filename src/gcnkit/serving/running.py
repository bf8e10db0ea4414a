"""`serve`: a model's folder goes in, and requests are answered until Ctrl-C."""

import ipaddress
import logging
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import torch

from gcnkit.atomic import expand_home
from gcnkit.errors import GcnkitError, InputError, check_number, quote
from gcnkit.runtime.devices import choose_device
from gcnkit.runtime.threads import thread_limit

log = logging.getLogger(__name__)

SHORTEST_TOKEN = 8


def serve(
    path: str | os.PathLike[str],
    port: int = 8000,
    *,
    host: str = "127.0.0.1",
    token: str | None = None,
    threads: int | None = None,
    device: str | torch.device = "auto",
) -> None:
    """Answer ``POST /predict`` from a saved model, until the process is interrupted.

    Args:
        path: The model's folder. A model that is saved there later is taken up.
        port: 0 takes any free one.
        host: The address to listen on. Any but a loopback one needs a ``token``.
        token: Callers must send it, as ``Authorization: Bearer TOKEN``.
        threads: For one request. Requests are answered in turn.
        device: ``cpu``, ``cuda`` or ``cuda:N``. ``auto`` takes CUDA when it is there.
    """
    check_number("port", port, 0, 65535)
    if token is None and not is_loopback(host):
        raise InputError(
            f"Anyone who can reach {quote(host)} could query the model and its data.\n"
            "Set GCNKIT_TOKEN or pass --token, or leave out --host."
        )
    if token is not None and not (
        len(token) >= SHORTEST_TOKEN and token.isascii() and token.isprintable()
    ):
        raise InputError(f"--token is too weak.\nUse {SHORTEST_TOKEN} or more ASCII characters.")
    if not all(map(find_spec, ("fastapi", "fastapi_offline", "uvicorn"))):
        raise GcnkitError(
            'Serving needs FastAPI and uvicorn.\nInstall them with pip install "gcnkit[serve]".'
        )
    import uvicorn

    from gcnkit.serving.app import make_app
    from gcnkit.serving.watching import WatchedModel

    with thread_limit(threads), ThreadPoolExecutor(1, "gcnkit-answers") as worker:
        model = worker.submit(WatchedModel, expand_home(path), choose_device(device)).result()
        config = uvicorn.Config(make_app(model, worker, token, is_loopback), log_level="warning")
        with _listen(host, port) as listener, model:
            address = f"[{host}]" if ":" in host else host
            address = f"http://{address}:{listener.getsockname()[1]}"
            log.info(f"Serving at {address} until Ctrl-C. Try it at /docs.")
            quiet = logging.getLogger("gcnkit.data")  # Its notes would be of callers' rows.
            level = quiet.level
            quiet.setLevel(logging.WARNING)
            try:
                uvicorn.Server(config).run([listener])
            finally:
                quiet.setLevel(level)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise GcnkitError(
            f"Port {port} of {quote(host)} can't be listened on: {error.strerror}.\n"
            "Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
