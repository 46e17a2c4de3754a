"""Share a small pool of database connections among many threads, and write many rows at once."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Field, Model


def release_connection() -> bool:
    """Call before a long wait. The next query takes a connection again.

    False inside a transaction, which must keep its connection.
    """
    if connection.in_atomic_block:
        return False
    connection.close()
    return True


def insert_rows(common: Model, varying: Sequence[str], rows: Sequence[tuple[Any, ...]]) -> None:
    """Rows that equal `common` but for the `varying` fields, given as the database takes them.

    Both databases take a UUID as its `hex`. This is in SQL, since `bulk_create` spends ten times as
    long on each row as the database does.
    """
    fields = {field.name: field for field in common._meta.concrete_fields if not field.primary_key}
    fixed = [
        field for name, field in fields.items() if not (name in varying or field.has_db_default())
    ]
    values = tuple(f.get_db_prep_save(f.pre_save(common, add=True), connection) for f in fixed)
    columns = [*(fields[name] for name in varying), *fixed]
    insert(type(common), columns, [row + values for row in rows])


def insert(
    model: type[Model], fields: Sequence["Field[Any, Any]"], rows: Sequence[Sequence[Any]]
) -> None:
    """Rows whose values are as the database takes them."""
    if not rows:
        return
    quote = connection.ops.quote_name
    columns = ", ".join(quote(str(field.column)) for field in fields)
    target = f"{quote(model._meta.db_table)} ({columns})"
    with connection.cursor() as cursor:
        if connection.vendor != "postgresql":
            marks = ", ".join(["%s"] * len(fields))
            cursor.executemany(f"INSERT INTO {target} VALUES ({marks})", rows)
            return
        # PostgreSQL would parse and plan an INSERT anew for each row.
        with connection.wrap_database_errors, cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
