"""What the user has said about a table's cells, where the cells alone leave room for doubt."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from gcnkit.errors import InputError, quoted

Kind = Literal["number", "category", "flag", "date", "text", "list", "vector"]
DateOrder = Literal["day", "month"]  # Which comes first in 01/02/2024.


@dataclass(frozen=True)
class Conventions:
    kinds: Mapping[str, Kind] = field(
        default_factory=dict
    )  # By column name, as it was typed.
    na_values: tuple[str, ...] = ()  # More spellings of a blank.
    classes: tuple[str, ...] = ()  # Labels that look like a blank, and are none.
    decimal: str | None = None
    date_order: DateOrder | None = None

    def __post_init__(self) -> None:
        for name, kind in self.kinds.items():
            if kind not in get_args(Kind):
                raise InputError(
                    f"--column calls {quoted(name)} a {quoted(kind)}.\n"
                    f"Write NAME=KIND, with one of these kinds: {', '.join(get_args(Kind))}."
                )
        if self.decimal not in (None, ".", ","):
            raise InputError(f'--decimal is {quoted(self.decimal)}. Use "." or ",".')
        if self.date_order not in (None, *get_args(DateOrder)):
            raise InputError(f"--date-order is {quoted(self.date_order)}. Use day or month.")
