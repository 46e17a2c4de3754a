"""Run a data migration on the test's database, whose tables must still suit it."""

from importlib import import_module

from django.apps import apps
from django.db.migrations import RunPython


def run_data_migration(app, name):
    for operation in import_module(f"{app}.migrations.{name}").Migration.operations:
        if isinstance(operation, RunPython):
            operation.code(apps, None)
