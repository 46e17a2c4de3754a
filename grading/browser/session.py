"""One start of an app, and the browser's way to it."""

from functools import cached_property

from fullpass_formats.benchmarks.task_settings import Viewport
from grading.browser.cdn_requests import LARGE_FILES_ORIGIN, CdnRequests
from grading.browser.process import BrowserProcess
from grading.browser.socks import Serve, SocksProxy
from grading.browser.visit import PageEvents, Visit, VisitSettings
from grading.cdn import Gateway
from grading.evidence import MAX_TEXT_CHARACTERS
from grading.sandbox.network import Network
from grading.sandbox.proxy import Address, address_of
from grading.sites.site import RunningSite, Site


class Session:
    """Its pages are opened by this process, as `visit`, or else by the checks' sandbox."""

    def __init__(
        self,
        process: BrowserProcess,
        site: Site,
        running: RunningSite,
        gateway: Gateway,
        viewport: Viewport,
        blank_seconds: float,
    ) -> None:
        self.process, self.site, self.running = process, site, running
        self.cdn, self.events = CdnRequests(gateway), PageEvents()
        routes: dict[Address, Serve] = {
            address_of(LARGE_FILES_ORIGIN): self.cdn.serve_large_file,
            **{address_of(origin): running.serve for origin in running.origins},
        }
        self._proxy = SocksProxy(routes, process.network)
        self.settings = VisitSettings(
            origin=running.origin,
            origins=running.origins,
            entry=site.entry,
            proxy=self._proxy.url,
            viewport=viewport.model_dump(),
            blank_seconds=blank_seconds,
            most_characters=MAX_TEXT_CHARACTERS,
        )

    @cached_property
    def visit(self) -> Visit:
        """Use it only within `Chromium.deadline`."""
        return Visit(self.process.browser, self.settings, self.cdn, self.events)

    def load(self) -> Visit:
        self.visit.load()
        # A page can load and meet a kill before the watchdog first looks.
        self.process.note_services()
        return self.visit

    def open_to(self, network: Network) -> None:
        """Let another sandbox reach the app and drive the browser."""
        self._proxy.listen_in(network)
        self._proxy.forward(network, self.process.devtools, self.process.serve_devtools)

    def close_pages(self) -> None:
        if "visit" in vars(self):
            self.visit.close_pages()

    def stop_site(self) -> None:
        self._proxy.close()
        self.cdn.close()
        self.running.stop()
