"""Each command's flags. They are kept apart from its work so that `--help` imports little."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError
from contextlib import suppress
from pathlib import Path

from fullpass_formats.runs.run_settings import EFFORT_LENGTH, MODES

TAGS = {"model": "--model", "harness": "--harness", "harness_version": "--harness-version"}


def add_submit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a run folder or archive")
    parser.add_argument("--site", required=True, metavar="URL")
    parser.add_argument("--benchmark", required=True, metavar="SLUG")
    for flag in TAGS.values():
        parser.add_argument(flag, help="default: as in run.json")
    _add_run_arguments(parser)
    parser.add_argument("--publish", action="store_true", help="publish once graded")
    parser.add_argument("--wait", action="store_true", help="follow grading, print the scores")
    parser.add_argument("--json", action="store_true", help="print the run as JSON")


def add_import_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, help="a file, folder or archive")
    parser.add_argument("--benchmark", required=True, metavar="SLUG")
    for flag in TAGS.values():
        parser.add_argument(flag, default="", help="default: as in the files")
    _add_run_arguments(parser)
    add_reading_arguments(parser)
    parser.add_argument(
        "--earlier",
        choices=["replace", "repeat", "ask"],
        help="about your earlier runs under the same tags: withdraw them, add to them even equal "
        "results, or stop (default: ask at a terminal, or else average them with a warning)",
    )
    parser.add_argument(
        "--create",
        action="store_true",
        help="make the benchmark too, if the files state their whole task list",
    )
    parser.add_argument("--citation", default="", help="the source of published figures")
    parser.add_argument("--citation-url", default="", metavar="URL")
    parser.add_argument("--site", metavar="URL", help="import there, with FULLPASS_TOKEN")
    parser.add_argument("--publish", action="store_true", help="with --site: publish the runs")


def add_reading_arguments(parser: ArgumentParser) -> None:
    """Answers to what result files can leave open."""
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="COLUMN=HEADER",
        help="read one of our columns from this header, such as task=case (repeatable)",
    )
    parser.add_argument(
        "--full-reward",
        type=_reward,
        metavar="N",
        help="the reward of a complete task, where rewards are points",
    )


def _reward(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise ArgumentTypeError("give a number above zero")


def add_score_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--cases", type=Path, required=True, help="cases.json, or a benchmark folder"
    )
    parser.add_argument(
        "--results", type=Path, required=True, help="verdicts, as JSON or JSON Lines"
    )
    _add_missing(parser)


def add_django_arguments(parser: ArgumentParser) -> None:
    """Django gives these to the site's commands, so scripts may pass them to any command."""
    parser.add_argument("-v", "--verbosity", type=int, choices=range(4), help=SUPPRESS)
    for flag in ("--settings", "--pythonpath"):
        parser.add_argument(flag, help=SUPPRESS)
    for flag in ("--traceback", "--no-color", "--force-color"):
        parser.add_argument(flag, action="store_true", help=SUPPRESS)


def _add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--effort", type=_effort, help="the reasoning effort, such as high")
    parser.add_argument("--mode", choices=MODES)
    _add_missing(parser)


def _add_missing(parser: ArgumentParser) -> None:
    parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")


def _effort(text: str) -> str:
    if len(text) > EFFORT_LENGTH or not text.isprintable():
        raise ArgumentTypeError(f"give a word of up to {EFFORT_LENGTH} characters")
    return text
