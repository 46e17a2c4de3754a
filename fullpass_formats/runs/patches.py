"""A task's changes as a diff: a patch file of a run, or an entry of a predictions file."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fullpass_formats.limits import DEFAULT_LIMITS, Limits, size_in_words
from fullpass_formats.problems import InvalidInput
from fullpass_formats.text_files import decode_text

PATCH_SUFFIXES = (".patch", ".diff")
# A file header as diff and git write it: in single bytes, with a bare line feed.
_HEADER_AS_WRITTEN = re.compile(rb"^\+\+\+ [^\r\n]*\n", re.MULTILINE)
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")
_COLOURED_HEADER = re.compile(rb"^\x1b\[[0-9;]*m(index|\+\+\+) ", re.MULTILINE)


@dataclass(frozen=True)
class Patch:
    # A file is read only when needed, since a run may hold many large ones.
    source: Path | str
    # Where the run has it, for messages.
    place: str
    limits: Limits = DEFAULT_LIMITS

    def read(self) -> bytes:
        """The diff as its tool wrote it, even if a shell or an editor saved it again."""
        content = self._saved()
        if content.startswith(_UTF_16) and not content.startswith(codecs.BOM_UTF32_LE):
            with suppress(UnicodeError):
                content = content.decode("utf-16").encode()
        if _COLOURED_HEADER.search(content):
            content = _COLOUR.sub(b"", content)
        # Untouched, its lines must keep the bytes and line ends of the files that they change.
        if not _HEADER_AS_WRITTEN.search(content):
            # Taking off one carriage return leaves any that the file's own lines had.
            content = content if b"\0" in content else content.replace(b"\r\n", b"\n")
        if not _HEADER_AS_WRITTEN.search(content):
            content = decode_text(content, self.place, self.limits).encode()
        content = content.removeprefix(codecs.BOM_UTF8)
        # git calls a patch corrupt if its last line has no end, and JSON writers often strip it.
        return content + b"\n" if content and not content.endswith(b"\n") else content

    def write(self, file: Path) -> Path:
        file.write_bytes(self.read())
        return file

    def _saved(self) -> bytes:
        if isinstance(self.source, str):
            return self.source.encode()
        if self.source.stat().st_size > self.limits.json_bytes:
            message = (
                f"The patch is over {size_in_words(self.limits.json_bytes)}, the limit on text "
                "size. Leave out dependencies and build output."
            )
            raise InvalidInput.because("json_too_large", message, self.place)
        return self.source.read_bytes()


def patch_stem(name: str) -> str | None:
    """A patch file's name without its ending, or None for any other file."""
    stem, dot, ending = name.rpartition(".")
    return stem if f"{dot}{ending}".lower() in PATCH_SUFFIXES else None
