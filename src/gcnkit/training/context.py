"""What bears on a run apart from its data and its recipe."""

from dataclasses import dataclass, field
from threading import Event

import torch

from gcnkit.runtime.process_group import SINGLE_PROCESS, ProcessGroup
from gcnkit.training.storage.checkpoints import Checkpoints


@dataclass(frozen=True, kw_only=True)
class Execution:
    """How the user has asked for a run to be carried out. The model doesn't depend on it."""

    threads: int | None
    device: str | torch.device
    progress: bool


@dataclass(eq=False)
class RunContext:
    processes: ProcessGroup = SINGLE_PROCESS
    interrupt: Event = field(default_factory=Event)  # Once set, the best so far is kept.
    checkpoints: Checkpoints | None = None  # Opened once the data is known.

    @property
    def is_interrupted(self) -> bool:
        return self.interrupt.is_set()
