"""`fullpass sweep`."""

from typing import Any

from fullpass.management.base import SiteCommand
from fullpass.startup.supervisor import stop_signal
from fullpass.startup.sweeping import keep_sweeping


class Command(SiteCommand):
    help = "Run the sweep alone, which finds lost work."
    waits_seconds = 120

    def handle(self, **_: Any) -> None:
        keep_sweeping(stop_signal())
