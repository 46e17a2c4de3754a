"""Share a small pool of database connections among many threads."""

from django.db import connection


def release_connection() -> bool:
    """Call before a long wait. The next query takes a connection again.

    False inside a transaction, which must keep its connection.
    """
    if connection.in_atomic_block:
        return False
    connection.close()
    return True
