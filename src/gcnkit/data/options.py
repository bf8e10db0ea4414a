"""How the user has asked for the data to be read."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gcnkit.data.assembly.edge_table import UnknownNodes
from gcnkit.data.cells.conventions import Conventions
from gcnkit.data.records.columns import Columns
from gcnkit.data.schema.label_columns import TaskName
from gcnkit.errors import InputError


@dataclass(frozen=True)
class Options:
    given: Columns
    ignore: list[str] = field(default_factory=list)
    features: Any = None
    directed: bool | None = None  # None leaves it to the file.
    unknown_nodes: UnknownNodes = "error"
    task: TaskName | Literal["link"] | None = None
    center: str | None = None
    conventions: Conventions = field(default_factory=Conventions)
    bipartite: bool | None = None
    edge_features: list[str] = field(default_factory=list)

    @property
    def label_task(self) -> TaskName | None:
        return None if self.task == "link" else self.task

    def refuse(self, cause: str, allowed: tuple[str, ...] = (), **more: Any) -> None:
        """Fail if a flag that describes a table is set, or one of ``more``."""
        flags = vars(self.given) | {"ignore": self.ignore, "center": self.center}
        flags |= {"unknown_nodes": self.unknown_nodes != "error", "bipartite": self.bipartite}
        flags |= {"column": self.conventions.kinds} | more
        used = [name for name, value in flags.items() if value and name not in allowed]
        if used:
            named = ", ".join(f"--{name.replace('_', '-')}" for name in used)
            raise InputError(f"{cause}.\nLeave out {named}.")
