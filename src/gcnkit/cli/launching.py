"""What surrounds a command that trains: the other processes, and Ctrl-C."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from gcnkit.training.control import Control


@contextmanager
def leading(machine: dict[str, Any]) -> Iterator["Control"]:
    """Under ``torchrun``, only the first process gets past this. ``machine`` is filled in."""
    import psutil

    from gcnkit.kernels import team
    from gcnkit.model.devices import choose_device, running_on
    from gcnkit.model.threads import thread_limit
    from gcnkit.training import together
    from gcnkit.training.control import Control

    if not team.is_launched():
        yield Control()
        return
    if choose_device(machine["device"]).type == "cuda" and ":" not in machine["device"]:
        machine["device"] = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if machine["threads"] is None:  # torchrun would leave each process one thread.
        allowed = getattr(psutil.Process(), "cpu_affinity", lambda: range(1024))()
        cores = min(psutil.cpu_count(logical=False) or 1, len(allowed))
        machine["threads"] = max(cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)), 1)
    device = choose_device(machine["device"])
    with team.joining(device) as joined:
        if joined.rank == 0:
            yield Control(joined)
            together.dismiss(joined)
            return
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The leader decides when to stop.
        with thread_limit(machine["threads"]), running_on(device):
            together.serve(joined, device)
    raise typer.Exit


@contextmanager
def interruptible(control: "Control") -> Iterator[None]:
    """The first Ctrl-C ends the training after this epoch, and the second ends the command."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return

    def note(number: int, frame: Any) -> None:
        signal.signal(signal.SIGINT, before)
        control.interrupt.set()
        os.write(2, b"\nStopping after this epoch, to keep the best model. Ctrl-C again quits.\n")

    signal.signal(signal.SIGINT, note)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
