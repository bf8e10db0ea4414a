"""A `Task` for each kind of data set."""

from gcnkit.data.datasets import Dataset
from gcnkit.training.tasks.base import Task
from gcnkit.training.tasks.clips import ClipTask
from gcnkit.training.tasks.database import DatabaseTask
from gcnkit.training.tasks.graphs import GraphTask
from gcnkit.training.tasks.links import LinkTask
from gcnkit.training.tasks.nodes import NodeTask
from gcnkit.training.tasks.signals import SignalTask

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
