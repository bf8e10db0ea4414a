"""What the names of tables and columns say, in whichever style they are written."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

Words = tuple[str, ...]

# The endings of a column that holds keys, the surest first.
SURE_ENDINGS = "id", "key", "pk", "fk", "sk", "uuid", "guid", "uid"
ENDINGS = *SURE_ENDINGS, "code", "no", "nr", "num", "number", "ref", "via"
_GLUED = re.compile(r"(.{3,}?)(uuid|id|key|code|number|datetime|timestamp|(?<!up)date|time)")
_ENDS_BY_CHANCE = re.compile(r".*(paid|valid|grid|fluid|liquid|solid|rapid|hybrid|acid|[lr]oid)")
_FILLER = {"tbl", "tb", "dim", "fact", "fct", "stg", "raw", "table", "data", "dataset", "dbo"}
_IRREGULAR = {"people": "person", "children": "child", "men": "man", "women": "woman"}


class Likeness(IntEnum):
    """How well the stem of a column's name fits the name of a table."""

    NONE = 0
    SHORTENED = 1  # cust, for customers.
    LAST_WORDS = 2  # user, for auth_user.
    WHOLE = 3


@dataclass(frozen=True)
class ColumnName:
    stem: Words  # In the singular.
    ending: str | None  # One of `ENDINGS`.
    spelled: Words  # The stem as it is written.

    @property
    def is_plural(self) -> bool:
        return bool(self.spelled and re.search(r"[^su]s$", self.spelled[-1]))

    @property
    def words(self) -> Words:
        return (*self.stem, self.ending) if self.ending else self.stem

    @property
    def is_surely_id(self) -> bool:
        return self.ending in SURE_ENDINGS


def split_words(name: str) -> Words:
    spaced = re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def name_tables(names: Collection[str]) -> dict[str, Words]:
    """Each table's words in the singular, without those that say nothing, as in olist_x_dataset."""
    words = {name: tuple(map(make_singular, split_words(name))) for name in names}
    words = {name: tuple(w for w in one if w not in _FILLER) or one for name, one in words.items()}
    for end, rest in (0, slice(1, None)), (-1, slice(None, -1)):
        while len(words) > 1 and min(map(len, words.values())) > 1:
            if len({one[end] for one in words.values()}) > 1:
                break
            words = {name: one[rest] for name, one in words.items()}
    return words


def name_columns(columns: Collection[str]) -> dict[str, ColumnName]:
    """Without a short prefix that all have, as in o_orderkey and o_custkey."""
    words = {column: split_words(column) for column in columns}
    starts = Counter(one[0] if len(one) > 1 else "" for one in words.values())
    has_prefix = len(starts) == 1 and len(words) > 1 and 0 < len(next(iter(starts))) <= 2
    has_prefix &= "id" not in starts
    return {column: _name_column(one[1:] if has_prefix else one) for column, one in words.items()}


def compare_names(stem: Words, table: Words) -> Likeness:
    joined = "".join(stem)
    if not joined:
        return Likeness.NONE
    if make_singular(joined) == make_singular("".join(table)):
        return Likeness.WHOLE
    if any(joined == "".join(table[start:]) for start in range(1, len(table))):
        return Likeness.LAST_WORDS
    is_shortened = len(joined) >= 3 and len(table) == 1 and table[0].startswith(joined)
    return Likeness.SHORTENED if is_shortened else Likeness.NONE


@lru_cache(2**14)
def make_singular(word: str) -> str:
    """A form that the singular and the plural share. It need not be a word: movie gives movy."""
    word = _IRREGULAR.get(word, word)
    if len(word) <= 2:
        return word
    word = re.sub(r"ies?$", "y", word)
    word = re.sub(r"(?<=[^s])s$", "", word)
    word = re.sub(r"(s|x|z|ch|sh|o)e$", r"\1", word)
    return re.sub(r"(?<=[^s])s$", "", word)


def _name_column(words: Words) -> ColumnName:
    while len(words) > 1 and words[-1].isdigit():  # As in team_id_2.
        words = words[:-1]
    if words and words[-1] not in ENDINGS and not _ENDS_BY_CHANCE.fullmatch(words[-1]):
        glued = _GLUED.fullmatch(words[-1])
        words = (*words[:-1], *glued.groups()) if glued else words
    ending = None
    if words and words[-1] in ENDINGS:
        ending, words = words[-1], words[:-1]
    elif words and words[0] in ("id", "fk", "pk"):  # As in id_cliente.
        ending, words = words[0], words[1:]
    words = tuple(word for word in words if not word.isdigit())
    return ColumnName(tuple(map(make_singular, words)), ending, words)


def make_vocabulary(words: str) -> frozenset[str]:
    """Words in the form that they have in a stem."""
    return frozenset(map(make_singular, words.split()))
