"""The command line: flags in, the library called, text out."""

from gcnkit.cli.commands import app


def main() -> None:
    app(prog_name="gcnkit")
