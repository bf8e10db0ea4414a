"""Telling numbers that name or count rows from numbers that measure something."""

import re

import numpy as np
import pyarrow as pa

from gcnkit.data.tables.table import as_text, matches

_CODE = re.compile(
    r"(?<!\bof)(?<!\bon)(?<!\bin)(?<!\bper)(^| )"
    r"(id|key|code|zip|postal|(zip|post|postal|pin)code|plz|cep|fips|phone|ip) ?\d?$"
    r"|^(zip|postal) |. (number|no|nr)$"
)
_COUNTER = re.compile(
    r"^((row|node) )?(index|idx|no|nr|number|row|level 0|column 1|unnamed 0|)$"
    r"|(?<!pa)(?<!b)(?<!gr)(?<!val)(?<!cov)id$"  # "userid", but not "paid" or "bid".
)


def has_code_name(name: str) -> bool:
    return bool(_CODE.search(_words(name)))


def is_code(name: str, cells: pa.ChunkedArray) -> bool:
    """Whether digits name something, as a postal code does."""
    text = as_text(cells).drop_null()
    head = text[:5000]
    if has_code_name(name):
        fractions = matches(head, r"^[^.,]*[.,]\d*[1-9]\d*$").any()
        return not fractions and not matches(head, r"^[01](\.0)?$").all()
    if matches(head, r"^\+[\d ]{10,}$").all():  # Telephone numbers.
        return True
    digits = cells.type == pa.string() and matches(head, r"^\d+$").all()
    return bool(digits and matches(text, r"^0\d").any())


def is_key(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers, all different, count the rows or are named as if they did."""
    counting = len(values) > 20 and np.ptp(values) == len(values) - 1
    if not counting and not _COUNTER.search(_words(name)):
        return False
    return not (values % 1).any() and len(np.unique(values)) == len(values)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
