"""Telling numbers that name or count rows from numbers that measure something."""

import re

import numpy as np
import pyarrow as pa

from gcnkit.data.cells.table import as_text, matches

_CODE = re.compile(
    r"(?<!\bof)(?<!\bon)(?<!\bin)(?<!\bper)(^| )"
    r"(id|key|code|zip|postal|(zip|post|postal|pin)code|plz|cep|fips|phone|ip) ?\d?$"
    r"|^(zip|postal) "
    r"|^((article|book|item|product) )?(barcode|ean|gtin|isbn|issn|sku|upc) ?(8|1[0-4])?$"
    # "Reynolds number" and "copy number" are quantities, so only these things' numbers are names.
    r"|\b(account|acct|article|badge|batch|card|case|claim|client|contract|customer|document"
    r"|employee|fax|flight|id|identification|invoice|item|licen[cs]e|lot|member|mobile|model"
    r"|order|part|passport|patient|(tele)?phone|policy|product|reference|registration|room|route"
    r"|security|serial|store|student|ticket|tracking|transaction|user) (number|no|nr)$"
)
_COUNTER = re.compile(
    r"^((row|node|line|record|s|sl|sr) ?)?(index|idx|no|nr|num|number|row|level 0|column 1|)$"
    r"|^unnamed \d+( \d+)?$"
    r"|(?<!pa)(?<!b)(?<!gr)(?<!val)(?<!cov)(?<!ac)(?<!lip)(?<!u)id$"  # "userid", but not "paid".
    r"|\bu?uid$"
)
_FEWEST_BARCODES = 6  # By chance, so many all pass once in a million.
_UNNAMED = {"x", "x 1", "1", "v1", "c0", "field1"}  # What R, Spark and SQLite call row numbers.


def has_code_name(name: str) -> bool:
    return bool(_CODE.search(_space_words(name)))


def is_code(name: str, cells: pa.ChunkedArray) -> bool:
    """Whether digits name something, as a postal code does."""
    text = as_text(cells).drop_null()
    head = text[:5000]
    if has_code_name(name):
        fractions = matches(head, r"^[^.,]*[.,]\d*[1-9]\d*$").any()
        return not fractions and not matches(head, r"^[01](\.0)?$").all()
    if matches(head, r"^\+[\d ]{10,}$").all():  # Telephone numbers.
        return True
    if _are_barcodes(head):
        return True
    digits = cells.type == pa.string() and matches(head, r"^\d+$").all()
    return bool(digits and matches(text, r"^0\d").any())


def _are_barcodes(text: pa.ChunkedArray) -> bool:
    """Whether nearly all end in GS1's check digit, as one number in ten does by chance."""
    # A UPC may have lost its leading 0, and a column with blanks may hold floats.
    if not matches(text, r"^([0-9]{11,14}(\.0)?|[1-9]\.[0-9]{1,13}e\+1[0-3])$").all():
        return False
    numbers = np.unique(text.cast(pa.float64()).to_numpy()).astype(np.int64)
    digits = numbers[:, None] // 10 ** np.arange(14) % 10
    is_valid = digits @ np.tile([1, 3], 7) % 10 == 0
    return bool(len(numbers) >= _FEWEST_BARCODES and is_valid.mean() >= 0.9)


def is_key(name: str, values: np.ndarray) -> bool:
    """Whether whole numbers, all different, are named as if they counted the rows.

    The values alone can't say: a rank also runs from 1 to N.
    """
    counting = _space_words(name) in _UNNAMED and (np.diff(values) == 1).all()
    if not counting and not _COUNTER.search(_space_words(name)):
        return False
    return not (values % 1).any() and len(np.unique(values)) == len(values)


def _space_words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))
