"""Offer this machine's Chromium to Playwright, in the places where it expects its own download."""

import json
import shlex
from pathlib import Path

# Where Playwright looks within a browser's folder. It has renamed these between releases.
_PROGRAMS = {
    "chromium": ("chrome-linux/chrome", "chrome-linux64/chrome", "chrome-linux-arm64/chrome"),
    "chromium-headless-shell": (
        "chrome-linux/headless_shell",
        "chrome-headless-shell-linux64/chrome-headless-shell",
        "chrome-headless-shell-linux-arm64/chrome-headless-shell",
    ),
}
# There is no GPU in the sandbox, and each test's new page would otherwise start a spare renderer
# and replace its first frame.
_LAUNCHER = """#!/bin/sh
unused=SpareRendererForSitePerProcess,RenderDocument,ProactivelySwapBrowsingInstance
for flag; do
    shift
    case $flag in
        --disable-features=*) flag=$flag,$unused ;;
    esac
    set -- "$@" "$flag"
done
exec {chromium} --disable-gpu "$@"
"""


def uses_playwright(modules: Path) -> bool:
    return _browser_list(modules).is_file()


def offer_chromium(chromium: Path, modules: Path, folder: Path) -> dict[str, str]:
    """Write launchers into `folder`, and return the variables that lead Playwright to them."""
    for browser in json.loads(_browser_list(modules).read_bytes())["browsers"]:
        for program in _PROGRAMS.get(browser["name"], ()):
            home = f"{browser['name'].replace('-', '_')}-{int(browser['revision'])}"
            launcher = folder / home / program
            launcher.parent.mkdir(parents=True, exist_ok=True)
            launcher.write_text(_LAUNCHER.format(chromium=shlex.quote(str(chromium))))
            launcher.chmod(0o755)
    return {
        "PLAYWRIGHT_BROWSERS_PATH": str(folder),
        "PLAYWRIGHT_SKIP_VALIDATE_HOST_REQUIREMENTS": "1",
    }


def _browser_list(modules: Path) -> Path:
    return modules / "playwright-core/browsers.json"
