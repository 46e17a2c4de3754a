"""One sandboxed Chromium for a task, and the deadline on each visit to an app."""

import shlex
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playwright.sync_api import Browser, Error, Playwright, sync_playwright

from grading.browser.locate import find_chromium
from grading.browser.site import ORIGIN
from grading.browser.visit import Visit
from grading.cdn.gateway import Gateway
from grading.faults import AppTimeout, BrowserFailed, PlatformFault
from grading.options import GradingOptions
from grading.sandbox.bubblewrap import Command, Sandbox
from grading.sandbox.processes import kill_group

ACTION_TIMEOUT_MS = 5000

_ARGUMENTS = [
    # Keeps WebSockets, which cannot be routed, off the network even without the sandbox.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    # There is no GPU in the sandbox, and emulating one for every frame is slow.
    "--disable-gpu",
]
# Amends two of Playwright's flags. Its profile folder is not in the sandbox. And each new window
# would render the address bar's popups and start a spare renderer, which doubles a visit's cost.
# A tenth more goes on replacing the first, blank frame with a new one when the app loads.
_START = """
unused=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess
unused=$unused,RenderDocument,ProactivelySwapBrowsingInstance
for flag; do
    shift
    case $flag in
        --user-data-dir=*) flag=--user-data-dir=$HOME/profile ;;
        --disable-features=*) flag=$flag,$unused ;;
    esac
    set -- "$@" "$flag"
done
exec "$0" "$@"
"""


@contextmanager
def open_chromium(sandbox: Sandbox, options: GradingOptions) -> Iterator["Chromium"]:
    program = find_chromium(options)
    with sync_playwright() as playwright:
        chromium = Chromium(
            playwright, program, sandbox, options.page_seconds, Gateway(options.cdn)
        )
        try:
            yield chromium
        finally:
            chromium.kill()


class Chromium:
    """Starts when first needed, and again after a hung page has cost us the last one."""

    def __init__(
        self,
        playwright: Playwright,
        program: Path,
        sandbox: Sandbox,
        page_seconds: float,
        cdn: Gateway,
    ) -> None:
        self._cdn = cdn
        self._playwright = playwright
        self._page_seconds = page_seconds
        self._browser: Browser | None = None
        self._pid: int | None = None
        self._overran_by_ourselves = False
        self._downloads = sandbox.new_folder()
        self._launcher = sandbox.scratch / "chromium"
        self._pid_file = sandbox.scratch / "chromium.pid"
        command = Command(
            ["sh", "-c", _START, str(program)], self._downloads, readable=[program.parent]
        )
        self._launcher.write_text(
            f"#!/bin/sh\necho $$ > {shlex.quote(str(self._pid_file))}\n"
            f'exec {shlex.join(sandbox.command_line(command))} "$@"\n'
        )
        self._launcher.chmod(0o700)

    @contextmanager
    def visit(self, site: Path) -> Iterator[Visit]:
        """The app, loaded in a fresh context.

        Raises AppTimeout if the page hangs, crashes or cannot be loaded, and BrowserFailed if the
        browser dies of anything else.
        """
        visit = self.open(site)
        with self.deadline(visit, then_close=True):
            visit.load()
            yield visit

    def open(self, site: Path) -> Visit:
        """A visit that is not yet loaded. Use its page only within `deadline`."""
        browser = self._start()
        try:
            context = browser.new_context(
                base_url=ORIGIN,
                viewport={"width": 1280, "height": 800},
                locale="en-US",
                timezone_id="UTC",
                service_workers="block",
            )
            context.set_default_timeout(ACTION_TIMEOUT_MS)
            return Visit(context, site, self._cdn)
        except Error as error:
            raise BrowserFailed("The grader's browser stopped working.", str(error)) from error

    def version(self) -> str:
        return (self._browser or self._start()).version

    def holds(self, visit: Visit) -> bool:
        """False once any page has hung, as that ends every visit."""
        return self._pid is not None and visit.page.context.browser is self._browser

    def close(self, visit: Visit) -> None:
        if self.holds(visit):
            with suppress(AppTimeout), self.deadline(visit, then_close=True):
                pass

    @contextmanager
    def deadline(self, visit: Visit, *, then_close: bool = False) -> Iterator[None]:
        """Allow the block the time for one page. Raises as `visit` does."""
        browser = self._start()
        # Some calls ignore timeouts on a page in an endless loop. Killing the browser ends them.
        watchdog = threading.Timer(self._page_seconds, self._expire, [threading.get_ident()])
        watchdog.start()
        failure = None
        try:
            yield
        except Error as error:
            failure = error
        finally:
            crashed = visit.crashed
            if then_close:
                with suppress(Error):
                    visit.page.context.close()
            watchdog.cancel()
        self._assign_blame(browser, visit, crashed, failure)

    def _start(self) -> Browser:
        if self._browser is None or self._pid is None:
            try:
                self._browser = self._launch(own_sandbox=True)
            except Error:
                # Some systems forbid a user namespace inside another. Ours still holds.
                try:
                    self._browser = self._launch(own_sandbox=False)
                except Error as error:
                    message = "The grader's browser did not start."
                    raise BrowserFailed(message, str(error)) from error
            self._pid = int(self._pid_file.read_text())
        return self._browser

    def kill(self) -> None:
        pid, self._pid = self._pid, None
        if pid is not None:
            kill_group(pid)

    def _expire(self, thread: int) -> None:
        # If the visiting thread is not waiting in Playwright, the page is not what holds it up.
        stack = traceback.walk_stack(sys._current_frames()[thread])
        modules = (frame.f_globals.get("__name__", "") for frame, _ in stack)
        self._overran_by_ourselves = not any(name.startswith("playwright.") for name in modules)
        self.kill()

    def _launch(self, *, own_sandbox: bool) -> Browser:
        return self._playwright.chromium.launch(
            executable_path=self._launcher,
            args=_ARGUMENTS,
            chromium_sandbox=own_sandbox,
            downloads_path=self._downloads,
            timeout=60_000,
        )

    def _assign_blame(
        self, browser: Browser, visit: Visit, crashed: bool, failure: Error | None
    ) -> None:
        # The messages quote nothing from the page, so they are safe for its submitter.
        visit.rule_out_cdn(timed_out=self._pid is None)
        if visit.serving_error:
            raise PlatformFault("The grader could not read the app.", str(visit.serving_error))
        if self._pid is None and self._overran_by_ourselves:
            raise PlatformFault("A check or the grader itself used up the time allowed for a page.")
        if self._pid is None:
            raise AppTimeout(f"The page did not respond within {self._page_seconds:g} seconds.")
        try:
            browser.new_browser_cdp_session().detach()
        except Error as error:
            raise BrowserFailed("The grader's browser stopped working.", str(error)) from error
        if crashed:
            raise AppTimeout("The page crashed its browser tab.")
        if failure:
            raise AppTimeout("The page closed itself or did not stay loaded.") from failure
