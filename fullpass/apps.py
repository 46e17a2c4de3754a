"""Registers the Celery app, and makes Django find our commands."""

from importlib import import_module

from django.apps import AppConfig


class FullpassConfig(AppConfig):
    name = "fullpass"

    def ready(self) -> None:
        import_module("fullpass.celery")
