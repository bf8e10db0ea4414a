"""Messages are written with the command's flags. This rewords them with Python's keywords."""

import re
from collections import deque

SWITCHES = "bipartite", "directed", "overwrite", "replace", "resume", "transductive"

_NUMBER = r"\d+(?:,\d{3})*"
_TEXT = r'"[^\n]*?"(?![\w"])'
# The flags that take a value, and what is taken for that value where it follows in a message.
_VALUES = dict.fromkeys(
    [
        "at",
        "batch-size",
        "center",
        "class",
        "decimal",
        "dropout",
        "edge-features",
        "epochs",
        "features",
        "folds",
        "future",
        "graph",
        "hidden",
        "host",
        "id",
        "ignore",
        "label",
        "layer",
        "layers",
        "like",
        "lr",
        "min-precision",
        "min-recall",
        "minutes",
        "na-values",
        "node",
        "normalization",
        "out",
        "pairs",
        "port",
        "positive",
        "precision",
        "preset",
        "schema",
        "seed",
        "source",
        "split",
        "split-by",
        "table",
        "target",
        "targets",
        "threads",
        "threshold",
        "time",
        "token",
        "top",
        "weight",
        "weight-decay",
        "write-schema",
    ],
    f"{_TEXT}|{_NUMBER}",
) | {
    "column": r'"[^\n]*?(?:=\w+|\.\.\.)"',  # A long name is cut short, with its kind.
    "date-order": "day|month",
    "device": "cpu",
    "edges": r"[^\n]+?\.csv\.gz(?= --task)",
    "kind": "citations|shop",
    "horizon": r"\d+[a-z]+",
    "loss": "squared|absolute|logarithm|poisson|tweedie",
    "task": "classify|regress|link",
    "unknown-nodes": "drop|add",
}
# Python takes a collection where the command repeats a flag.
PLURALS = {"column": "columns", "class": "classes"}

# What would make no sense in Python if it were reworded flag by flag.
_PHRASES = {
    "--directed (directed=True)": "directed=True",
    "--ignore it": "leave it out with ignore=",
    "--ignore the column": "leave the column out with ignore=",
    "--label column": "label column",
    "--overwrite (in Python, overwrite=True)": "overwrite=True",
    "another --out": "another path",
    "predict --top": "predict(top=...)",
    "Run this command": "Run this program",
    "that gcnkit train wrote": "that Model.save wrote",
    "Write NAME=KIND, with one of these kinds": "Use one of these kinds",
}

_FLAGS = [rf"--{flag}(?![\w/-]|\.\w)(?: (?:{value}))?" for flag, value in _VALUES.items()]
_FLAGS += [rf"--(?:no-)?{switch}(?![\w/-]|\.\w)" for switch in SWITCHES]
_REWORDED = re.compile(r"(?<![^\s(])(?:{})".format("|".join([*map(re.escape, _PHRASES), *_FLAGS])))

# A message is plain text by the time it is reworded, and it may name a file that an earlier call
# opened. So the user's texts that could be mistaken for the message's own are remembered here.
_users_texts: deque[str] = deque(maxlen=1000)
# Every flag has a hyphen and every phrase a space. Valid text has no lone surrogate.
_MASK, _UNMASK = str.maketrans(" -", "\ud800\ud801"), str.maketrans("\ud800\ud801", " -")


def keep_verbatim(text: str) -> str:
    """Return a text of the user's, which no message that holds it will have reworded."""
    if _REWORDED.search(text) and text not in _users_texts:
        _users_texts.append(text)
    return text


def reword_for_python(message: str) -> str:
    for text in sorted(_users_texts.copy(), key=len, reverse=True):
        message = message.replace(text, text.translate(_MASK))
    return _REWORDED.sub(_reword_match, message).translate(_UNMASK)


def _reword_match(match: re.Match[str]) -> str:
    if match[0] in _PHRASES:
        return _PHRASES[match[0]]
    flag, _, value = match[0].removeprefix("--").partition(" ")
    if (switch := flag.removeprefix("no-")) in SWITCHES:
        return f"{switch}={switch == flag}"
    keyword = PLURALS.get(flag, flag.replace("-", "_"))
    rest = match.string[match.end() :]
    if not value:
        return keyword if rest.startswith(" is ") else f"{keyword}="
    separator = "," if rest.startswith(" --") else ""
    return f"{keyword}={_spell_value(flag, value)}{separator}"


def _spell_value(flag: str, value: str) -> str:
    if flag == "column" and "=" in value:
        name, _, kind = value.rpartition("=")
        return f'{{{name}": "{kind}}}'
    if re.fullmatch(_NUMBER, value):
        return value.replace(",", "_")
    return value if value.startswith('"') else f'"{value}"'
