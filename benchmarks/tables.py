"""Benchmarks print Markdown, which `run_all.py` puts into the docs as it is."""

from collections.abc import Iterable, Sequence


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Each row is shown as soon as it is measured."""
    print(f"| {' | '.join(header)} |")
    print("|---" * len(header) + "|", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_spell, row))} |", flush=True)
    print()


def _spell(cell: object) -> str:
    if isinstance(cell, float) and abs(cell) < 100:
        return f"{cell:#.3g}".rstrip(".")
    return f"{cell:,.0f}" if isinstance(cell, int | float) else str(cell)
