"""Field types that several records share."""

from typing import Any

from django.db import models


class BlobField(models.CharField[str, str]):
    """The SHA-256 of a blob, or empty for none."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"max_length": 64, "blank": True, **options})
