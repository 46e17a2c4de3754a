"""Tell a build or server that failed for want of a newer Node from one that is broken."""

import re
from datetime import UTC, datetime

from grading.faults import NodeTooOld

_WARNING = re.compile(
    r"EBADENGINE +package: '(?P<package>@?[^@']+)@[^']*',\n"
    r".*EBADENGINE +required: \{[^}]*?\bnode: '(?P<range>[^']{1,200})'[^}]*\},\n"
    r".*EBADENGINE +current: \{[^}]*?\bnode: 'v(?P<current>[\d.]+)"
)
_LOWEST = re.compile(r"\s*[>=^~ v]*(\d{1,4})(?:\.(\d{1,4}))?(?:\.(\d{1,4}))?")
# A native module that was built for a newer Node crashes without a word.
_ABOUT_NODE = re.compile(r"node(\.js)? (version|v?\d|>=)|Segmentation fault", re.IGNORECASE)
# Node prints its version below every uncaught error.
_SIGNATURE = re.compile(r"^Node\.js v[\d.]+$", re.MULTILINE)


def require_new_enough_node(install_log: str, failure: str) -> None:
    """Raise NodeTooOld if the failure points at a package that declares a need for a newer Node.

    Only a Node that can have been released counts, so that an upgrade always settles the matter.
    """
    failure = _SIGNATURE.sub("", failure)
    for warning in _WARNING.finditer(install_log):
        current = _version(warning["current"]) or ()
        options = filter(None, map(_version, warning["range"].split("||")))
        newer = [v for v in options if v > current and v[0] <= _newest_major()]
        name = warning["package"].removeprefix("@").partition("/")[0]
        if newer and (name.lower() in failure.lower() or _ABOUT_NODE.search(failure)):
            wanted = ".".join(map(str, min(newer)))
            raise NodeTooOld(
                f"The app needs Node {wanted} or later, and the grader has {warning['current']}. "
                "A maintainer can retry it once the grader's Node is upgraded.",
                f"{warning['package']:.200} requires Node {warning['range']}.",
            )


def _version(text: str) -> tuple[int, ...] | None:
    found = _LOWEST.match(text)
    return tuple(int(part or 0) for part in found.groups()) if found else None


def _newest_major() -> int:
    """Node has had two major versions a year at most, and version 25 came in 2025."""
    return 25 + 2 * (datetime.now(UTC).year - 2025)
