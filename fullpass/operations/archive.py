"""A backup's container: a gzipped tar, written and read as a stream, that ends in a checksum."""

import gzip
import hashlib
import io
import json
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from uuid import UUID

from django.apps.registry import Apps
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.migrations.loader import MigrationLoader
from django.db.models import Field, JSONField, Model

from fullpass_formats.limits import MIB
from fullpass_formats.problems import InvalidInput
from leaderboard.connections import insert

FORMAT = 1
MANIFEST = "manifest.json"
# The SHA-256 of a "DIGEST  NAME" line for each member before it, in order.
_CHECKSUM = "checksum"
_NAMES = re.compile(
    r"manifest\.json|tables/[\w.]+/\d+\.json|blobs/[0-9a-f]{2}/[0-9a-f]{64}|uploads/[\w-]+"
)


class _Checksum:
    def __init__(self) -> None:
        self._lines = hashlib.sha256()

    @contextmanager
    def counting(self, name: str, content: IO[bytes]) -> Iterator[tuple[IO[bytes], int, str]]:
        """Yields a copy of the content that can be read again, with its size and digest."""
        digest = hashlib.sha256()
        with SpooledTemporaryFile(8 * MIB) as copy:
            while chunk := content.read(MIB):
                digest.update(chunk)
                copy.write(chunk)
            self._lines.update(f"{digest.hexdigest()}  {name}\n".encode())
            size = copy.tell()
            copy.seek(0)
            yield copy, size, digest.hexdigest()

    def value(self) -> bytes:
        return self._lines.hexdigest().encode()


class Writer:
    def __init__(self, tar: tarfile.TarFile) -> None:
        self._tar = tar
        self.checksum = _Checksum()

    def add(self, name: str, content: IO[bytes]) -> str:
        """Returns the content's SHA-256."""
        with self.checksum.counting(name, content) as (copy, size, digest):
            member = tarfile.TarInfo(name)
            member.size, member.mode = size, 0o600
            self._tar.addfile(member, copy)
        _forget_members(self._tar)
        return digest


@contextmanager
def writing(output: IO[bytes]) -> Iterator[Writer]:
    # Compression is light, because most of the bytes are screenshots, which do not shrink.
    with (
        gzip.GzipFile("", "wb", 1, output) as packed,
        tarfile.open(fileobj=packed, mode="w|") as tar,
    ):
        writer = Writer(tar)
        yield writer
        writer.add(_CHECKSUM, io.BytesIO(writer.checksum.value()))


def members(path: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Each member's name and content. The checksum is verified only after the last member."""
    checksum = _Checksum()
    try:
        with gzip.open(path) as packed, tarfile.open(fileobj=packed, mode="r|") as tar:
            while member := tar.next():
                content = tar.extractfile(member) if member.isfile() else None
                if content and member.name == _CHECKSUM:
                    if content.read(MIB) != checksum.value():
                        raise not_a_backup("its checksum does not match")
                    return
                if content is None or not _NAMES.fullmatch(member.name):
                    raise not_a_backup(f"it holds {member.name!r}")
                with checksum.counting(member.name, content) as (copy, _, _):
                    yield member.name, copy
                _forget_members(tar)
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise not_a_backup(str(error)) from error
    raise not_a_backup("it ends before its checksum")


def not_a_backup(why: str) -> InvalidInput:
    return InvalidInput.because("damaged_backup", f"This is not a whole Fullpass backup: {why}.")


def _forget_members(tar: tarfile.TarFile) -> None:
    """Clear tarfile's list of members, which it keeps even for a stream. A site has millions."""
    vars(tar)["members"].clear()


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
    # A row that belongs to one that is left out, such as an import's job, could not be restored.
    unlinked = {
        field.attname: None
        for field in model._meta.concrete_fields
        if field.remote_field and field.remote_field.model._meta.label_lower in _LEFT_OUT
    }
    kept = model._base_manager.filter(**unlinked)
    everything = rest = kept.order_by("pk").values_list("pk", *columns)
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
    columns = map(_for_database, fields, zip(*chunk["rows"], strict=True))
    insert(model, fields, list(zip(*columns, strict=True)))


def _for_database(field: "Field[Any, Any]", column: Sequence[Any]) -> list[Any]:
    # `django.db.connection` would look the thread's connection up again for every value.
    connection = connections[DEFAULT_DB_ALIAS]

    def convert(value: Any) -> Any:
        return field.get_db_prep_save(field.to_python(value), connection)

    if isinstance(field, JSONField):
        return list(map(convert, column))
    # Converting takes longer than inserting, and most columns repeat a few values.
    converted = {value: convert(value) for value in set(column)}
    return [converted[value] for value in column]
