"""Matrix Market. SciPy reads it, but takes the start of any malformed number for its value."""

import io
import re
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from gcnkit.data.io.array_files.matrix import check_size, from_matrix
from gcnkit.data.io.files import read_bytes, reading
from gcnkit.data.io.graph_files.graph_tables import GraphTables, spell_direction
from gcnkit.data.schema.names import DIRECTION
from gcnkit.errors import InputError, quote

_HEADER = re.compile(rb"(?:\s*+%.*+)*+\s*+.*\n")  # Up to the line of sizes.
_INTEGER = re.compile(rb"(?i)(unsigned-)?integer")
_NUMBER = r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?|(?i:nan|inf|infinity))"
_FORTRAN_EXPONENTS = bytes.maketrans(b"dD", b"eE")


def read_matrix_market(path: Path) -> GraphTables:
    from scipy.io import mminfo, mmread

    content = read_bytes(path).removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    content = content.replace(b"\r", b"\n").rstrip() + b"\n"
    found = _HEADER.match(content)
    header = found[0] if found else content
    body = content[len(header) :]
    del content, found
    with reading(path, ValueError, OverflowError, RuntimeError):
        rows, columns, entries, layout, field, symmetry = mminfo(io.BytesIO(header.lstrip()))
        check_size(str(path), (rows, columns), entries)
        _check_entries(path, body, header.count(b"\n"), layout, field)
        # A weight is a real number, whatever the header calls it.
        header = _INTEGER.sub(b"real", header.lstrip())
        matrix = mmread(io.BytesIO(header + body.translate(_FORTRAN_EXPONENTS)))
    if symmetry != "symmetric":
        return from_matrix(str(path), matrix, first=1)
    lower = sp.tril(matrix, format="coo")
    if field != "pattern" and lower.tocsr().nnz < lower.nnz:
        raise InputError(
            f"{path} is called symmetric, but lists an entry twice, or with its mirror image.\n"
            'List one triangle, or write "general" in the header.'
        )
    graph = from_matrix(str(path), lower, first=1)
    directions = pa.repeat(spell_direction(False), len(graph.edges))
    return replace(graph, edges=graph.edges.with_column(DIRECTION, directions))


def _check_entries(path: Path, body: bytes, header_lines: int, layout: str, field: str) -> None:
    indices = 2 if layout == "coordinate" else 0
    values = {"pattern": 0, "complex": 2}.get(field, 1)
    words = r"[ \t]+".join([r"\d+"] * indices + [_NUMBER] * values)
    entry = rf"[ \t]*(?:{words}[ \t]*)?\n"
    # Arrow's automaton checks the whole far sooner than a loop over the lines would.
    if pc.match_substring_regex(pa.scalar(body, pa.large_binary()), rf"\A(?:{entry})*\z").as_py():
        return
    is_entry = re.compile(entry.encode()).fullmatch
    lines = enumerate(io.BytesIO(body), header_lines + 1)
    number, line = next((k, line) for k, line in lines if not is_entry(line))
    place = ["a row, a column"] if indices else []
    expected = " and ".join(place + ["a number"] * values)
    raise InputError(
        f"{path}, line {number:,}: {quote(line.decode(errors='replace').strip())} is no entry of "
        f"a {field} matrix, which has only {expected}.\nCorrect the line, or the header."
    )
