"""The `fullpass` command: the client's commands, and the site's, which are Django's kind.

Django takes seconds to set up, so it is imported only for a command that needs it.
"""

import ast
import os
import sys
from pathlib import Path

from fullpass_client import cli as client

_SITE_COMMANDS = Path(__file__).parent / "management/commands"


def main() -> None:
    words = client.command_line(None)
    if words in client.ASKS_FOR_HELP:
        print(client.overview(_summaries()))
        print("\nDjango's own commands work too: see `fullpass help --commands`.")
    elif words[0] == "import" and not client.parse(words)["site"]:
        _run_with_django(words)
    elif words[0] in client.COMMANDS or words in client.ASKS_FOR_VERSION:
        client.main(words)
    else:
        _run_with_django(words)


def _summaries() -> dict[str, str]:
    """Each site command's `help` is read from its source, as importing it would set Django up."""
    summaries = {}
    for source in _SITE_COMMANDS.glob("*.py"):
        tree = ast.parse(source.read_bytes())
        classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
        for statement in (statement for node in classes for statement in node.body):
            match statement:
                case ast.Assign([ast.Name("help")], ast.Constant(str(summary))):
                    summaries[source.stem] = summary
    return summaries


def _run_with_django(words: list[str]) -> None:
    if sys.platform == "win32":
        sys.exit(
            f"Error: `fullpass {words[0]}` needs Linux or WSL 2, as only `submit`, `score`, "
            "`launch` and `import --site` work on Windows."
        )

    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.core.management import execute_from_command_line

    os.environ["DJANGO_SETTINGS_MODULE"] = "fullpass.settings"
    try:
        django.setup()
    except ImproperlyConfigured as error:
        sys.exit(f"Error: {error}")
    execute_from_command_line(["fullpass", *words])
