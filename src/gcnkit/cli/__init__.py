"""The command line: flags in, the library called, text out."""

import gc

from gcnkit.cli.commands import app


def main() -> None:
    # The libraries make a million lasting objects. Searching those for cycles, again and again
    # while they are imported and once more at the end, would take a second.
    gc.set_threshold(50_000)
    try:
        app(prog_name="gcnkit")
    finally:
        gc.freeze()
