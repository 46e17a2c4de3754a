"""Share a small pool of database connections among many threads, and write many rows at once."""

from collections.abc import Sequence
from typing import Any

from django.db import connection
from django.db.models import Model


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

    In SQL, since `bulk_create` spends ten times as long on each row as the database does.
    """
    fields = {field.name: field for field in common._meta.concrete_fields if not field.primary_key}
    fixed = [
        field for name, field in fields.items() if not (name in varying or field.has_db_default())
    ]
    values = tuple(f.get_db_prep_save(f.pre_save(common, add=True), connection) for f in fixed)
    quote = connection.ops.quote_name
    columns = [quote(str(field.column)) for field in (*(fields[name] for name in varying), *fixed)]
    statement = (
        f"INSERT INTO {quote(common._meta.db_table)} ({', '.join(columns)}) "
        f"VALUES ({', '.join(['%s'] * len(columns))})"
    )
    if rows:
        with connection.cursor() as cursor:
            cursor.executemany(statement, [row + values for row in rows])
