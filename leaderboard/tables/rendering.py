"""Render a table with Jinja, which fills thousands of cells many times faster than Django."""

from collections.abc import Callable
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2
from django.conf import settings
from django.urls import reverse
from django.utils.safestring import SafeString, mark_safe

from leaderboard import formatting
from leaderboard.exports import wording
from leaderboard.tables.marks import bars, pair

# Fits any of the routes' converters: a UUID, a slug or a path.
_BLANK = "00000000-0000-0000-0000-000000000000"
_FILTERS: tuple[Callable[..., str], ...] = (
    *(formatting.count, formatting.counted, formatting.interval, formatting.one_decimal),
    *(formatting.p_text, formatting.percent, formatting.settings_text, formatting.signed),
)


@cache
def _environment() -> jinja2.Environment:
    template_settings: Any = settings.TEMPLATES[0]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path / "tables" for path in template_settings["DIRS"]]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {function.__name__: function for function in _FILTERS}
    helpers: dict[str, Any] = {"wording": wording, "bars": bars, "pair": pair}
    environment.globals.update(helpers)
    return environment


def render_table(name: str, **context: object) -> SafeString:
    return mark_safe(_environment().get_template(f"{name}.html.jinja").render(context))


def url_maker(route: str, *first: object, last: str = "") -> Callable[[object], str]:
    """Reverses a route once, for a table that fills in one of its parameters in every row."""
    arguments = [*first, _BLANK, *([last] if last else [])]
    before, _, after = reverse(route, args=arguments).rpartition(_BLANK)
    return lambda value: f"{before}{quote(value) if isinstance(value, str) else value}{after}"
