"""What happens before a web server starts, whether `serve` or `web` starts it."""

import ipaddress
import socket
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.core.management import CommandError
from filelock import FileLock, Timeout

from fullpass.startup.bundled import load_bundled
from fullpass.startup.first_maintainer import sign_in_advice
from fullpass.startup.migrate import collect_static_files, setup_lock

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def add_web_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--empty", action="store_true", help="load no bundled data")


@contextmanager
def only_server() -> Iterator[None]:
    """The kernel releases the lock however the process ends, so a crash leaves none behind."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(settings.DATA_DIR / "serve.lock", blocking=False))
        except Timeout:
            raise CommandError(
                f"Another `fullpass serve` is using the data folder {settings.DATA_DIR}. Stop it, "
                "or set FULLPASS_DATA to another folder."
            ) from None
        yield


def free_address(host: str, port: int) -> Address:
    """Checked first, because granian would silently share a port that is taken."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host, port), family=family) as probe:
            return ipaddress.ip_address(probe.getsockname()[0])
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Try --port.") from error


def prepare_web(*, empty: bool) -> str:
    """Returns how to sign in."""
    collect_static_files()
    with setup_lock():
        advice = sign_in_advice()
        if not empty:
            load_bundled()
    return advice
