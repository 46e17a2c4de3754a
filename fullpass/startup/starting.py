"""What happens before a web server starts, whether `serve` or `web` starts it."""

import ipaddress
import socket
from argparse import ArgumentParser

from django.core.management import CommandError

from fullpass.startup.bundled import load_bundled
from fullpass.startup.first_maintainer import sign_in_advice
from fullpass.startup.migrate import collect_static_files, setup_lock

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def add_web_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--empty", action="store_true", help="load no bundled data")


def free_address(host: str, port: int) -> Address:
    """granian shares a port that is taken, without a word; so look first."""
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
