"""The attributes that GraphML and GEXF declare: their names, types and defaults."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from gcnkit.data.io.graph_files.xml_tree import line
from gcnkit.errors import InputError, quote

_TEXT_TYPES = "string", "char", "anyuri"
_NUMBER_TYPES = "byte", "short", "int", "integer", "long", "biginteger", "float", "double"
_NO_NUMBER = re.compile(r"[+-]?(nan|nan\(\w*\)|1\.#(qnan|ind))|na|null|none|<na>", re.IGNORECASE)
# Both formats take their types from Java, which also writes 0x1.8p1 and 1.5f.
_HEXADECIMAL = re.compile(r"([+-]?0x([\da-f]+\.?[\da-f]*|\.[\da-f]+)(p[+-]?\d{1,4})?)[fd]?", re.I)
_SUFFIXED = re.compile(r"([+-]?[\d.]+(e[+-]?\d+)?)[fdl]", re.IGNORECASE)

Held = tuple[str | None, str | None]  # An attribute's id, and its value.


class Attributes:
    """Those that a file declares for its nodes, or for its edges. Values keep their spelling."""

    def __init__(
        self, path: Path, declarations: Sequence[Element], titles: Sequence[str], type_in: str
    ) -> None:
        """``titles`` are the XML attributes that may hold a name, and ``type_in`` the type."""
        self._path = path
        self.names = {
            one.get("id"): next(filter(None, map(one.get, titles)), str(one.get("id")))
            for one in declarations
        }
        types = {one.get("id"): one.get(type_in, "").lower() for one in declarations}
        self.text = {self.names[key] for key, kind in types.items() if kind in _TEXT_TYPES}
        self._numbers = {key for key, kind in types.items() if kind in _NUMBER_TYPES}
        defaults = {one.get("id"): one.findtext("default") for one in declarations}
        self._defaults = {key: value for key, value in defaults.items() if value is not None}

    def read(self, element: Element, held: Iterable[Held]) -> dict[str, str | None]:
        """A node's or an edge's values by name, from those that it holds by id."""
        own: dict[str | None, str | None] = {}
        for key, value in held:
            if own.setdefault(key, value) != value:
                raise InputError(
                    f"{self._path}, line {line(element):,}: this {element.tag} has two values of "
                    f"{quote(self.names.get(key, key))}.\nKeep one of them."
                )
        values = {}
        for key, value in [*self._defaults.items(), *own.items()]:
            if value and key in self._numbers:
                value = read_number(value, of_node=element.tag == "node")
            values[self.names.get(key) or str(key)] = value
        return values


def read_number(text: str, of_node: bool) -> str | None:
    """A declared number in decimal notation. NaN is a blank, but must not pass for no weight."""
    text = text.strip()
    if text[-1:].isdecimal() and "x" not in text and "X" not in text:
        return text
    if _NO_NUMBER.fullmatch(text):
        return None if of_node else "NaN"
    if found := _HEXADECIMAL.fullmatch(text):
        try:
            return repr(float.fromhex(found[1]))
        except OverflowError:
            return "inf"
    found = _SUFFIXED.fullmatch(text)
    return found[1] if found else text
