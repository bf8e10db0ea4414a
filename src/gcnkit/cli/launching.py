"""What surrounds a command that trains: the other processes, and Ctrl-C."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from gcnkit.training.context import RunContext

_STOPPING = b"\nStopping after this epoch, to keep the best model. Ctrl-C again quits.\n"


@contextmanager
def leading(machine: dict[str, Any]) -> Iterator["RunContext"]:
    """Under ``torchrun``, only the first process gets past this. ``machine`` is filled in."""
    from gcnkit.runtime.devices import choose_device, running_on
    from gcnkit.runtime.rendezvous import is_launched, joining
    from gcnkit.runtime.threads import share_cores, thread_limit
    from gcnkit.training.context import RunContext
    from gcnkit.training.strategies import distributed

    if not is_launched():
        yield RunContext()
        return
    device = choose_device(machine["device"], turn=int(os.environ.get("LOCAL_RANK", 0)))
    machine["device"] = str(device)
    if machine["threads"] is None:
        machine["threads"] = share_cores(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    with joining(device) as joined:
        if joined.rank == 0:
            yield RunContext(joined)
            distributed.dismiss(joined)
            return
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The leader decides when to stop.
        with thread_limit(machine["threads"]), running_on(device):
            distributed.serve(joined, device)
    raise typer.Exit


@contextmanager
def interruptible(context: "RunContext") -> Iterator[None]:
    """The first Ctrl-C ends the training after this epoch, and the second ends the command."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return

    def note(number: int, frame: Any) -> None:
        signal.signal(signal.SIGINT, before)
        context.interrupt.set()
        with suppress(OSError):  # Ctrl-C may have ended the reader of a pipe too.
            os.write(2, _STOPPING)

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
