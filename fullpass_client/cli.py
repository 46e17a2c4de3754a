"""The `fullpass` command of the client. The full package's command calls it too."""

import io
import sys
from argparse import ArgumentParser
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any, Protocol

from fullpass_client.terminal import CommandFailed
from fullpass_formats.problems import InvalidInput

# Each command's module in `fullpass_client.commands`.
COMMANDS = {"import": "import_results", "launch": "launch", "score": "score", "submit": "submit"}
ASKS_FOR_HELP: tuple[list[str], ...] = ([], ["help"], ["-h"], ["--help"])
ASKS_FOR_VERSION = (["version"], ["--version"])


class Command(Protocol):
    """How every command is declared. It is the form of Django's, which the client lacks."""

    help: str

    def add_arguments(self, parser: ArgumentParser) -> None: ...

    def handle(self, **options: Any) -> None: ...


def main(given: Sequence[str] | None = None) -> None:
    words = command_line(given)
    if words in ASKS_FOR_HELP:
        print(overview({}))
    elif words in ASKS_FOR_VERSION:
        print(_installed_version())
    elif words[0] in COMMANDS:
        _run(words)
    else:
        sys.exit(
            f'Error: This client has no command "{words[0]}": it has {", ".join(COMMANDS)}, and '
            "the others come with the full package, which runs on Linux."
        )


def command_line(given: Sequence[str] | None) -> list[str]:
    """The arguments, with `help submit` spelled as `submit --help`."""
    match words := list(sys.argv[1:] if given is None else given):
        case ["help", name] if not name.startswith("-"):
            return [name, "--help"]
    return words


def load(name: str) -> Command:
    command: Command = import_module(f"fullpass_client.commands.{COMMANDS[name]}").Command()
    return command


def overview(other_commands: Mapping[str, str]) -> str:
    summaries = {**other_commands, **{name: load(name).help for name in COMMANDS}}
    lines = (f"  {name:<12} {summary}" for name, summary in sorted(summaries.items()))
    return "\n".join(["Usage: fullpass COMMAND [--help]", "", *lines])


def parse(words: Sequence[str]) -> dict[str, Any]:
    command = load(words[0])
    parser = ArgumentParser(prog=f"fullpass {words[0]}", description=command.help)
    command.add_arguments(parser)
    return vars(parser.parse_args(words[1:]))


def _run(words: Sequence[str]) -> None:
    """Bad input ends the process with a message, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, redirected output is in a code page that lacks most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        load(words[0]).handle(**parse(words))
    except (CommandFailed, InvalidInput) as failure:
        print(f"Error: {failure}", file=sys.stderr)
        sys.exit(failure.status if isinstance(failure, CommandFailed) else 1)


def _installed_version() -> str:
    try:
        return version("fullpass")
    except PackageNotFoundError:
        return version("fullpass-client")
