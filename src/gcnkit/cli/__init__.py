"""The command line: flags in, the library called, text out."""

import gc
import sys

from gcnkit.cli.commands import app
from gcnkit.cli.messages import tell_error
from gcnkit.cli.streams import discard_output, prepare_streams


def main() -> None:
    # The libraries make a million lasting objects. Searching those for cycles, again and again
    # while they are imported and once more at the end, would take a second.
    gc.set_threshold(50_000)
    prepare_streams()
    try:
        # Typer would take every argument for a path on Windows, a column's name too.
        app(prog_name="gcnkit", windows_expand_args=False)
    except OSError as error:  # A command reports all but those of printing its result.
        discard_output(sys.stdout.fileno())  # Or Python would try again at its exit.
        tell_error(
            f"Standard output could not be written: {error.strerror or error}.\n"
            "Send it elsewhere. Any model or table that the command wrote is saved."
        )
        sys.exit(1)
    finally:
        gc.freeze()
