"""Which client this is, and whether it is still the one that a site serves."""

from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version

from fullpass_client.progress import say
from fullpass_client.site import Refused, SiteClient


def warn_if_outdated(site: SiteClient) -> None:
    """An older client still works, but checks files by older rules. The full package is exempt."""
    with suppress(PackageNotFoundError, Refused):
        installed = version("fullpass-client")
        wheel = site.request("GET", "client/")["wheel"]
        if f"-{installed}-" not in wheel:
            say(f"Warning: This site has another version of the client. Run: pip install {wheel}")
