"""Flags that several commands take."""

from argparse import ArgumentParser, ArgumentTypeError

from fullpass_formats.runs.run_settings import EFFORT_LENGTH, MODES


def add_settings_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--effort", type=_effort, help="the reasoning effort, such as high")
    parser.add_argument("--mode", choices=MODES)


def _effort(text: str) -> str:
    if len(text) > EFFORT_LENGTH or not text.isprintable():
        raise ArgumentTypeError(f"give a word of up to {EFFORT_LENGTH} characters")
    return text
