"""The columns of the user's tables: those with a role, and those that are features."""

from collections.abc import Sequence
from dataclasses import dataclass

from gcnkit.data.cells.table import Table
from gcnkit.data.matrices import Matrix
from gcnkit.errors import quote_all


@dataclass(frozen=True)
class Sides:
    """In a bipartite graph, what stands before the ids of each end to keep them apart."""

    source: str
    target: str


@dataclass(frozen=True, eq=False)
class Rows:
    """What is known of each node: columns that are yet to be encoded, a matrix, both or neither."""

    table: Table | None = None
    matrix: Matrix | None = None


@dataclass(frozen=True)
class Columns:
    """The columns with a role. As an argument, None leaves a column to be found by its name."""

    id: str | None = None
    label: Sequence[str] = ()
    split: str | None = None
    split_by: str | None = None
    source: str | None = None
    target: str | None = None
    weight: str | None = None
    graph: str | None = None
    time: str | None = None

    def __str__(self) -> str:
        return ", ".join(
            f"{role.replace('_', ' ')} {quote_all([name] if isinstance(name, str) else name)}"
            for role, name in vars(self).items()
            if name
        )
