"""The `fullpass` command: Django's management commands, with ours in front."""

import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = "fullpass.settings"
    arguments = sys.argv[1:]
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"Error: {error}")
    if arguments in ([], ["help"], ["-h"], ["--help"]):
        print(_overview())
    elif arguments in (["version"], ["--version"]):
        print(version("fullpass"))
    else:
        execute_from_command_line(["fullpass", *arguments])


def _overview() -> str:
    ours = sorted(name for name, app in get_commands().items() if app == "fullpass")
    return "\n".join(
        [
            "Usage: fullpass COMMAND [--help]",
            "",
            *(f"  {name:<13}{load_command_class('fullpass', name).help}" for name in ours),
            "",
            "Django's own commands work too: see `fullpass help --commands`.",
        ]
    )
