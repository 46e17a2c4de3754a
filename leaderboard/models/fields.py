"""Field types that several records share."""

from typing import Any

from django.db import models


class BlobField(models.CharField[str, str]):
    """The SHA-256 of a blob, or empty for none. Backups and the clean-up follow these alone."""

    # A tree by default: a file taken for a tree stops the clean-up, but the reverse loses files.
    def __init__(self, *, is_tree: bool = True, **options: Any) -> None:
        self.is_tree = is_tree
        super().__init__(**{"max_length": 64, "blank": True, **options})

    def deconstruct(self) -> Any:
        name, path, arguments, options = super().deconstruct()
        return name, path, arguments, {**options, "is_tree": self.is_tree}
