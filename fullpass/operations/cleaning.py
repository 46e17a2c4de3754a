"""Find which stored files the records name, and delete what nothing needs any more.

A file is deleted in two steps. One clean-up adds an UnusedFile row for it if no record names it.
Another, a day later, deletes it if that is still so and the row is still there. Code that stores a
file removes its row first (leaderboard/blobs.py), and so has a day in which to commit its record.
"""

import logging
import threading
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta

from django.apps import apps
from django.apps.registry import Apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import connection, transaction
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.utils import timezone

from fullpass_formats.problems import InvalidInput
from leaderboard import blobs
from leaderboard.events import Tag
from leaderboard.models import Assessment, BenchmarkVersion, Dispute, Event, Provenance, UnusedFile
from leaderboard.models.fields import BlobField
from leaderboard.results import evidence
from submissions.jobs import counters
from submissions.models import Chore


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


logger = logging.getLogger(__name__)

GRACE = timedelta(days=1)
FOLDERS = ("blobs", "uploads")
OWNER_FILE = "owner"
_STARTED, _ENDED = "clean_started", "clean"


@dataclass(frozen=True)
class Cleaned:
    sessions: int
    assessments: int
    files_deleted: int
    files_waiting: int


def clean(*, dry_run: bool = False) -> Cleaned:
    cutoff = timezone.now() - GRACE
    _claim_storage(dry_run=dry_run)
    stored = {name for folder in FOLDERS for name in _files_under(folder)}
    # References are gathered before any deletion, so that nothing is deleted if this fails.
    references = References.of(apps)
    used = references.blob_names() | references.upload_parts
    unused = {name for name in stored if name.removesuffix(blobs.EXTRACT_ENDING) not in used}
    noted = dict(UnusedFile.objects.values_list("name", "found_at"))
    overdue = {name for name in unused & noted.keys() if noted[name] < cutoff}
    sessions = Session.objects.filter(expire_date__lt=timezone.now())
    old = list(_past_retention())
    if dry_run:
        return Cleaned(sessions.count(), len(old), len(overdue), len(unused - overdue))

    for name in noted.keys() - unused:
        UnusedFile.objects.filter(name=name).delete()
    notes = [UnusedFile(name=name) for name in unused - noted.keys()]
    UnusedFile.objects.bulk_create(notes, batch_size=500, ignore_conflicts=True)
    deleted = sum(_delete(name, cutoff) for name in overdue)
    for assessment in old:
        evidence.drop_files(assessment)
    cleaned = Cleaned(sessions.delete()[0], len(old), deleted, len(unused - overdue))
    counters.note_run(_ENDED)
    return cleaned


def _claim_storage(*, dry_run: bool) -> None:
    """Refuse storage that belongs to another database, to which every file would look unused."""
    ours = _database_stamps()
    marked = None
    if default_storage.exists(OWNER_FILE):
        with default_storage.open(OWNER_FILE) as marker:
            marked = marker.read()
        is_ours = marked in ours
    else:
        is_ours = bool(ours) or not any(next(_files_under(name), None) for name in FOLDERS)
    if not is_ours:
        message = (
            "These files belong to another database, so none is deleted. Check DATABASE_URL. If "
            f'it is right, delete the file "{OWNER_FILE}" from the storage.'
        )
        raise InvalidInput.because("foreign_storage", message)
    if ours and marked != ours[0] and not dry_run:
        default_storage.save(OWNER_FILE, ContentFile(ours[0]))


def _database_stamps() -> list[bytes]:
    """What tells this database from any other, best first. Empty until it has had a benchmark."""
    stamps = []
    # An event is never deleted, and a backup keeps it.
    if event := Event.objects.filter(tag=Tag.BENCHMARK_LOADED).first():
        stamps.append(f"{event.created_at.isoformat()} {event.tag}")
    # Release 0.1.0 wrote this one, which is lost if a maintainer removes that version.
    if version := BenchmarkVersion.objects.first():
        stamps.append(f"{version.created_at.isoformat()} {version.digest}")
    return [stamp.encode() for stamp in stamps]


def _files_under(folder: str) -> Iterator[str]:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    yield from (f"{folder}/{name}" for name in files)
    for name in folders:
        yield from _files_under(f"{folder}/{name}")


@transaction.atomic
def _delete(name: str, cutoff: datetime) -> bool:
    """The UnusedFile row stays locked until the file is deleted, so someone who stores the same
    file meanwhile waits, and then writes it again.
    """
    still_noted, _ = UnusedFile.objects.filter(name=name, found_at__lt=cutoff).delete()
    if still_noted:
        default_storage.delete(name)
    return bool(still_noted)


def _past_retention() -> QuerySet[Assessment]:
    if not settings.EVIDENCE_DAYS:
        return Assessment.objects.none()
    return Assessment.objects.filter(
        provenance=Provenance.GRADED,
        evidence_dropped_at=None,
        finished_at__lt=timezone.now() - timedelta(days=settings.EVIDENCE_DAYS),
    ).exclude(run__disputes__state=Dispute.State.OPEN)


_cleaning = threading.Lock()


def clean_when_due() -> threading.Thread | None:
    """Start a clean-up if one is due and no other sweep has started it.

    It runs on its own thread, so that the recovery of lost jobs never waits for it.
    """
    Chore.objects.get_or_create(name=_STARTED, defaults={"ran_at": Now()})
    long_ago = Now() - timedelta(hours=settings.CLEAN_HOURS)
    due = Chore.objects.filter(name=_STARTED, ran_at__lt=long_ago)
    if _cleaning.locked() or not due.exists() or not due.update(ran_at=Now()):
        return None
    thread = threading.Thread(target=_clean_and_log, daemon=True)
    thread.start()
    return thread


def _clean_and_log() -> None:
    with _cleaning:
        try:
            logger.info("Cleaned up", extra={"fields": asdict(clean())})
        except Exception:
            logger.exception("The clean-up failed, and will run again")
        finally:
            connection.close()
