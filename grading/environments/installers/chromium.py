"""Find a Chromium that can run inside the sandbox."""

import os
import shutil
from pathlib import Path

from grading.faults import BrowserUnavailable
from grading.options import GradingOptions

# The headless shell comes first: it has no window to build, so each visit costs less.
_NAMES = (
    *("chromium-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome-stable", "google-chrome"),
)
_DOWNLOADS = (
    "chromium_headless_shell-*/*/chrome-headless-shell",
    "chromium_headless_shell-*/*/headless_shell",
    "chromium-*/*/chrome",
)


def find_chromium(options: GradingOptions) -> Path:
    """The one that the options name, else one on PATH, else Playwright's download."""
    if options.chromium:
        if named := shutil.which(options.chromium):
            return Path(named).resolve()
        raise BrowserUnavailable(
            "FULLPASS_CHROMIUM does not name a program.", f"It is {options.chromium!r}."
        )
    for name in _NAMES:
        if (found := shutil.which(name)) and not _is_snap(Path(found)):
            return Path(found).resolve()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    downloads = Path(os.environ.get("PLAYWRIGHT_BROWSERS_PATH") or cache / "ms-playwright")
    for pattern in _DOWNLOADS:
        if programs := list(downloads.glob(pattern)):
            return max(programs, key=lambda program: program.stat().st_mtime).resolve()
    raise BrowserUnavailable("The grader has no Chromium.")


def _is_snap(program: Path) -> bool:
    """Ubuntu's package only starts a snap, which cannot run inside another sandbox."""
    with program.open("rb") as file:
        return program.resolve().name == "snap" or b"/snap/bin/" in file.read(4096)
