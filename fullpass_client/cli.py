"""The `fullpass` command of the client. The full package's command calls it too."""

import io
import sys
from argparse import SUPPRESS, ArgumentParser, Namespace
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import NamedTuple

from fullpass_client import arguments
from fullpass_client.exits import CommandFailed
from fullpass_formats.problems import InvalidInput


class ClientCommand(NamedTuple):
    summary: str
    add_arguments: Callable[[ArgumentParser], None]
    # In `fullpass_client.commands`. It has a function `run`, which takes the parsed flags.
    module: str


COMMANDS = {
    "import": ClientCommand(
        "Publish self-reported results: verdict files, SWE-bench, Harbor, CSV or xlsx.",
        arguments.add_import_arguments,
        "import_results",
    ),
    "score": ClientCommand(
        "Print the scores of a verdict file, as JSON.", arguments.add_score_arguments, "score"
    ),
    "submit": ClientCommand(
        "Check a run and upload it to a site. The token is read from FULLPASS_TOKEN.",
        arguments.add_submit_arguments,
        "submit",
    ),
}
ASKS_FOR_HELP: tuple[list[str], ...] = ([], ["help"], ["-h"], ["--help"])
ASKS_FOR_VERSION = (["version"], ["--version"])


def main(given: Sequence[str] | None = None) -> None:
    words = command_line(given)
    if words in ASKS_FOR_HELP:
        print(overview({name: command.summary for name, command in COMMANDS.items()}))
    elif words in ASKS_FOR_VERSION:
        print(_installed_version())
    elif words[0] in COMMANDS:
        run(words[0], parse(words))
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


def overview(summaries: Mapping[str, str]) -> str:
    lines = (f"  {name:<13}{summary}" for name, summary in sorted(summaries.items()))
    return "\n".join(["Usage: fullpass COMMAND [--help]", "", *lines])


def parse(words: Sequence[str]) -> Namespace:
    name, *flags = words
    parser = ArgumentParser(prog=f"fullpass {name}", description=COMMANDS[name].summary)
    COMMANDS[name].add_arguments(parser)
    arguments.add_django_arguments(parser)
    # Finding the version is slow, so it is done only when asked for.
    version = _installed_version() if "--version" in flags else ""
    parser.add_argument("--version", action="version", version=version, help=SUPPRESS)
    return parser.parse_args(flags)


def run(name: str, options: Namespace) -> None:
    """Bad input ends the process with a message, and no traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # On Windows, redirected output is in a code page that lacks most letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        import_module(f"fullpass_client.commands.{COMMANDS[name].module}").run(options)
    except (CommandFailed, InvalidInput) as failure:
        if options.traceback:
            raise
        print(f"Error: {failure}", file=sys.stderr)
        sys.exit(failure.status if isinstance(failure, CommandFailed) else 1)


def _installed_version() -> str:
    from importlib.metadata import PackageNotFoundError, version

    try:
        return version("fullpass")
    except PackageNotFoundError:
        return version("fullpass-client")
