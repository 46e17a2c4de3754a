"""What export and collection agree on: a task's name in Harbor, and where its app is."""

import hashlib
import re

from fullpass_formats.benchmarks.task_ids import folded
from fullpass_formats.importers.formats.harbor_trials import EXPORTED_PREFIX

APP_IN_CONTAINER = "/app"
APP_ARTIFACT = "app"
_LONGEST_STEM = 48


def slug(text: str) -> str:
    """Text that is safe in a folder's name, a Harbor name and a container image's."""
    return "-".join(re.findall("[a-z0-9]+", text.lower()))[:_LONGEST_STEM].rstrip("-")


def folder_name(task_id: str) -> str:
    """An id that is not already a slug gets a suffix after "--".

    No slug holds "--", so such a name cannot collide with an unchanged id.
    """
    key = folded(task_id)
    if slug(key) == key:
        return key
    return f"{slug(key) or 'task'}--{hashlib.sha256(key.encode()).hexdigest()[:16]}"


def task_name(task_id: str) -> str:
    return EXPORTED_PREFIX + folder_name(task_id)
