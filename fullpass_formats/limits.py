"""How much input we are willing to read."""

from dataclasses import dataclass

KIB, MIB, GIB = 2**10, 2**20, 2**30


@dataclass(frozen=True)
class Limits:
    archive_bytes: int = 2 * GIB
    unpacked_bytes: int = 8 * GIB
    entries: int = 200_000
    depth: int = 64
    json_bytes: int = 32 * MIB

    @property
    def listed_entries(self) -> int:
        """Skipped entries, such as node_modules, are never written but still cost time to list."""
        return 5 * self.entries


DEFAULT_LIMITS = Limits()


def size_in_words(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"
