"""What the browser needs of an app, whether it is static files or a server."""

import socket
from typing import Protocol

# Every app answers here, and a static app's pages are opened here.
ORIGIN = "http://app.localhost"


class RunningSite(Protocol):
    """One start of a site. It shares no data with any other."""

    # Where its pages are opened.
    origin: str
    # Every origin at which it answers.
    origins: tuple[str, ...]

    def serve(self, connection: socket.socket) -> None:
        """Speak HTTP on a connection until either end closes it. Each has its own thread."""

    def has_ended(self) -> bool:
        """Whether it has stopped answering. If that is our doing, this spoils the attempt."""

    def log(self) -> str:
        """What it has printed."""

    def stop(self) -> None: ...


class Site(Protocol):
    """A built app. To reset it, stop it and start it again."""

    # The path of the page that is opened first.
    entry: str

    def start(self) -> RunningSite:
        """Raises AppTimeout if the app does not start."""
