"""A `Task` for each kind of data set."""

from gcnkit.data.datasets import Dataset
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.kinds.clips import ClipTask
from gcnkit.training.tasks.kinds.database import DatabaseTask
from gcnkit.training.tasks.kinds.graphs import GraphTask
from gcnkit.training.tasks.kinds.links import LinkTask
from gcnkit.training.tasks.kinds.nodes import NodeTask
from gcnkit.training.tasks.kinds.signals import SignalTask

_KINDS: dict[str, type[Task]] = {
    "node": NodeTask,
    "pair": LinkTask,
    "graph": GraphTask,
    "signal": SignalTask,
    "clip": ClipTask,
    "example": DatabaseTask,
}


def task_type_for(dataset: Dataset) -> type[Task]:
    return _KINDS[dataset.unit]
