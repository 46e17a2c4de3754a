"""Rows as JSON that either database can load, through the models of a given migration state."""

import json
from collections.abc import Iterable, Iterator
from datetime import date
from uuid import UUID

from django.apps.registry import Apps
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from fullpass_formats.problems import InvalidInput

# An app's label, and the name of one of its migrations.
Migration = tuple[str, str]

ROWS_PER_CHUNK = 2000
# These tables hold one installation's temporary state, which would be wrong in another.
_LEFT_OUT = {
    "sessions.session",
    "submissions.chore",
    "submissions.importjob",
    "leaderboard.ratecount",
    "leaderboard.unusedfile",
}


def latest_of(migrations: Iterable[Migration]) -> list[Migration]:
    """Each app's latest migration among these. Refuses any that this release does not have."""
    loader, given = MigrationLoader(None), set(migrations)
    if unknown := sorted(given - loader.graph.nodes.keys()):
        message = f"A later release wrote this (migration {'.'.join(unknown[0])}). Upgrade first."
        raise InvalidInput.because("later_release", message)
    return sorted(
        key
        for key in given
        if not any(
            c.key[0] == key[0] and c.key in given for c in loader.graph.node_map[key].children
        )
    )


def models_at(migrations: list[Migration]) -> Apps:
    return MigrationLoader(None).project_state(migrations).apps


def kept_models(apps: Apps) -> dict[str, type[Model]]:
    return {
        model._meta.label_lower: model
        for model in apps.get_models(include_auto_created=True)
        if model._meta.label_lower not in _LEFT_OUT and not model._meta.proxy
    }


def dump(model: type[Model]) -> Iterator[bytes]:
    columns = [field.attname for field in model._meta.concrete_fields]
    everything = rest = model._base_manager.order_by("pk").values_list("pk", *columns)
    while rows := list(rest[:ROWS_PER_CHUNK]):
        chunk = {"columns": columns, "rows": [row[1:] for row in rows]}
        yield json.dumps(chunk, default=_as_text).encode()
        rest = everything.filter(pk__gt=rows[-1][0])


def _as_text(value: object) -> str:
    # Django's own encoder cuts times to milliseconds.
    if isinstance(value, date | UUID):
        return str(value)
    raise TypeError(f"A backup cannot hold a {type(value).__name__}.")


def load(model: type[Model], content: bytes) -> None:
    """Insert with SQL, because saving a model would reset each `auto_now_add` field."""
    chunk = json.loads(content)
    by_name = {field.attname: field for field in model._meta.concrete_fields}
    fields = [by_name[name] for name in chunk["columns"]]
    rows = [
        [f.get_db_prep_save(f.to_python(v), connection) for f, v in zip(fields, row, strict=True)]
        for row in chunk["rows"]
    ]
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    marks = ", ".join(["%s"] * len(fields))
    with connection.cursor() as cursor:
        table = quote(model._meta.db_table)
        cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)
