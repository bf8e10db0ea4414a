"""The forms that a stored JSON value can take. Each writes a value, and checks and reads it back.

A schema is a `Record` of these. It spells out every key, so no class's names reach a file.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from gcnkit.errors import InputError, quote, quote_all

Json = dict[str, Any]
Value = TypeVar("Value")


class Mismatch(ValueError):
    """A stored value is missing, or has another type than the schema gives it."""

    def __init__(self, place: str, fault: str) -> None:
        super().__init__(f"{quote(place.lstrip('.'))} {fault}")


class Unknown(Exception):
    """Sound keys or words that this gcnkit lacks. To pass over them might change predictions."""

    def __init__(self, *words: str) -> None:
        super().__init__(quote_all(words))

    def explain(self, path: Path, otherwise: str = "") -> InputError:
        """``otherwise`` continues the remedy with a second one."""
        return InputError(
            f"{path} was saved by a newer gcnkit: this one doesn't know {self}.\n"
            f"Upgrade gcnkit{otherwise}."
        )


class Form(Protocol):
    def write(self, value: Any) -> Any: ...

    def read(self, stored: Any, place: str) -> Any:
        """``place`` is the path of keys that leads to ``stored``, for errors."""


@dataclass(frozen=True)
class Plain:
    """A value that is stored as it is."""

    noun: str
    types: tuple[type, ...]

    def write(self, value: Any) -> Any:
        return value

    def read(self, stored: Any, place: str) -> Any:
        if not isinstance(stored, self.types):
            raise Mismatch(place, f"is not {self.noun}")
        return stored


TEXT = Plain("text", (str,))
INTEGER = Plain("a whole number", (int,))
NUMBER = Plain("a number", (int, float))
FLAG = Plain("true or false", (bool, int))  # A caller may have passed 1 for True.
LIST = Plain("a list", (list,))
OBJECT = Plain("an object", (dict,))


class OneOf:
    """A word from a fixed set, which a newer gcnkit may have added to."""

    def __init__(self, *words: str) -> None:
        self.words = words

    def write(self, value: str) -> str:
        return value

    def read(self, stored: Any, place: str) -> str:
        if TEXT.read(stored, place) not in self.words:
            raise Unknown(stored)
        return stored


@dataclass(frozen=True)
class OrNull:
    form: Form

    def write(self, value: Any) -> Any:
        return None if value is None else self.form.write(value)

    def read(self, stored: Any, place: str) -> Any:
        return None if stored is None else self.form.read(stored, place)


@dataclass(frozen=True)
class ListOf:
    form: Form
    build: Callable[[Any], Any] = list

    def write(self, value: Any) -> list[Any]:
        return [self.form.write(item) for item in value]

    def read(self, stored: Any, place: str) -> Any:
        items = LIST.read(stored, place)
        return self.build(self.form.read(item, place) for item in items)


@dataclass(frozen=True)
class OneOrListOf:
    form: Form

    def write(self, value: Any) -> Any:
        return self._choose_form(value).write(value)

    def read(self, stored: Any, place: str) -> Any:
        return self._choose_form(stored).read(stored, place)

    def _choose_form(self, value: Any) -> Form:
        return ListOf(self.form) if isinstance(value, list) else self.form


@dataclass(frozen=True)
class MapOf:
    """An object whose keys are data, such as the names of columns."""

    form: Form

    def write(self, value: Mapping[str, Any]) -> Json:
        return {key: self.form.write(item) for key, item in value.items()}

    def read(self, stored: Any, place: str) -> Json:
        items = OBJECT.read(stored, place).items()
        return {key: self.form.read(item, f"{place}.{key}") for key, item in items}


@dataclass(frozen=True)
class Field:
    """In a `Record`, the field that a key holds, where the two have different names."""

    name: str
    form: Form


class Record(Generic[Value]):
    """An object with exactly these keys. To rename a field, keep its key and give it a `Field`.

    ``build`` takes the fields as keywords, and ``get_fields`` gives them back.
    """

    def __init__(
        self,
        build: Callable[..., Value],
        keys: Mapping[str, Form | Field],
        get_fields: Callable[[Any], Mapping[str, Any]] = vars,
    ) -> None:
        self.build = build
        self.fields = {
            key: entry if isinstance(entry, Field) else Field(key, entry)
            for key, entry in keys.items()
        }
        self._get_fields = get_fields

    def write(self, value: Value) -> Json:
        values = self._get_fields(value)
        return {key: field.form.write(values[field.name]) for key, field in self.fields.items()}

    def read(self, stored: Any, place: str = "") -> Value:
        if unknown := OBJECT.read(stored, place).keys() - self.fields.keys():
            raise Unknown(*sorted(unknown))
        values = {}
        for key, field in self.fields.items():
            if key not in stored:
                raise Mismatch(f"{place}.{key}", "is missing")
            values[field.name] = field.form.read(stored[key], f"{place}.{key}")
        return self.build(**values)


@dataclass(frozen=True)
class Tagged:
    """One of several records, each of a class of its own. The key ``tag`` says which."""

    tag: str
    records: Mapping[str, Record[Any]]

    def write(self, value: Any) -> Json:
        [word] = (word for word, record in self.records.items() if record.build is type(value))
        return {self.tag: word, **self.records[word].write(value)}

    def read(self, stored: Any, place: str) -> Any:
        others = dict(OBJECT.read(stored, place))
        word = OneOf(*self.records).read(others.pop(self.tag, None), f"{place}.{self.tag}")
        return self.records[word].read(others, place)
