"""Flags that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError
from contextlib import suppress

from fullpass_formats.runs.run_settings import EFFORT_LENGTH, MODES

TAGS = {"model": "--model", "harness": "--harness", "harness_version": "--harness-version"}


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


def add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--effort", type=_effort, help="the reasoning effort, such as high")
    parser.add_argument("--team", metavar="NAME", help="a team of yours, which then owns the runs")
    parser.add_argument("--mode", choices=MODES)
    add_missing_argument(parser)


def add_missing_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--missing", choices=["zero"], help="count missing tasks as zero")


def _effort(text: str) -> str:
    if len(text) > EFFORT_LENGTH or not text.isprintable():
        raise ArgumentTypeError(f"give a word of up to {EFFORT_LENGTH} characters")
    return text
