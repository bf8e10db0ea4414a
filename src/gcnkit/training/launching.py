"""What surrounds a run that writes its own folder: the other processes, and Ctrl-C."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import FrameType

from gcnkit.runtime.devices import choose_device, running_on
from gcnkit.runtime.rendezvous import is_launched, joining
from gcnkit.runtime.threads import share_cores, thread_limit
from gcnkit.training.context import Execution, RunContext
from gcnkit.training.strategies import distributed

_STOPPING = b"\nStopping after this epoch, to keep the best model. Ctrl-C again quits.\n"


@contextmanager
def leading_processes(execution: Execution) -> Iterator[tuple[RunContext, Execution]]:
    """Under ``torchrun``, only the first process gets past this: the others serve it, and exit.

    Yields ``execution`` with this process's own device and share of the cores.
    """
    if not is_launched():
        yield RunContext(), execution
        return
    device = choose_device(execution.device, turn=int(os.environ.get("LOCAL_RANK", 0)))
    threads = execution.threads
    if threads is None:
        threads = share_cores(int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    with joining(device) as processes:
        if processes.rank == 0:
            yield RunContext(processes), replace(execution, device=str(device), threads=threads)
            distributed.dismiss(processes)
            return
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The leader decides when to stop.
        with thread_limit(threads), running_on(device):
            distributed.serve(processes, device)
    raise SystemExit(0)


@contextmanager
def deferring_interrupt(context: RunContext, announce: bool) -> Iterator[None]:
    """The first Ctrl-C ends the training after this epoch, and the second raises as usual."""
    before = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or not callable(before):
        yield
        return

    def stop_training(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, before)
        context.interrupt.set()
        if announce:
            with suppress(OSError):  # Ctrl-C may have ended the reader of a pipe too.
                os.write(2, _STOPPING)

    signal.signal(signal.SIGINT, stop_training)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
