"""Which stored files the records name. Backups copy these, and the clean-up spares them."""

from dataclasses import dataclass

from django.apps.registry import Apps

from fullpass_formats.problems import InvalidInput
from leaderboard import blobs
from leaderboard.models.fields import BlobField


@dataclass(frozen=True)
class References:
    trees: set[str]
    plain_blobs: set[str]
    upload_parts: set[str]

    @classmethod
    def of(cls, apps: Apps) -> "References":
        """Every BlobField counts, so a new one needs no change here."""
        parts = apps.get_model("submissions", "UploadPart")._base_manager
        found = cls(set(), set(), set(parts.values_list("storage_name", flat=True)))
        for model in apps.get_models():
            for field in model._meta.concrete_fields:
                if isinstance(field, BlobField):
                    digests = model._base_manager.order_by().values_list(field.name, flat=True)
                    kind = found.trees if field.is_tree else found.plain_blobs
                    kind.update(filter(None, digests.iterator()))
        return found

    def blob_names(self) -> set[str]:
        """Reads every tree. It fails if one cannot be read, so the answer is never partial."""
        digests = self.trees | self.plain_blobs
        for tree in self.trees:
            try:
                digests.update(blobs.read_tree(tree).values())
            except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
                raise damaged_file(blobs.storage_name(tree)) from error
        return set(map(blobs.storage_name, digests))


def damaged_file(name: str) -> InvalidInput:
    message = f"The stored file {name} is missing or damaged. Put it back from a backup."
    return InvalidInput.because("damaged_storage", message)
