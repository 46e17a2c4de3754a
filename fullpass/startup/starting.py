"""What happens before a web server starts, whether `serve` or `web` starts it."""

import ipaddress
import secrets
import socket
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.management import CommandError
from filelock import FileLock, Timeout

from fullpass.startup.bundled import load_bundled
from fullpass.startup.migrate import collect_static_files, setup_lock
from leaderboard.models import User

Address = ipaddress.IPv4Address | ipaddress.IPv6Address
FIRST_MAINTAINER = "maintainer"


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


def sign_in_advice() -> str:
    """Create the first maintainer if needed. The advice shows its password until it is used."""
    kept = settings.DATA_DIR / "first-password"
    maintainers = User.objects.filter(is_maintainer=True)
    with_password = maintainers.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    # A restart must not undo a demotion or suspension, as where the others sign in with GitHub.
    stepped_down = User.objects.filter(
        username=FIRST_MAINTAINER, is_maintainer=False, account_events__isnull=False
    )
    if not with_password.exists() and not stepped_down.exists():
        kept.touch(mode=0o600)
        kept.write_text(secrets.token_urlsafe(12))
        user, _ = User.objects.get_or_create(username=FIRST_MAINTAINER)
        user.is_maintainer = True
        user.set_password(kept.read_text())
        user.save()
    unused = maintainers.filter(username=FIRST_MAINTAINER, last_login=None).first()
    if unused and kept.exists() and unused.check_password(kept.read_text()):
        return f"Sign in as {FIRST_MAINTAINER} with the password {kept.read_text()}"
    kept.unlink(missing_ok=True)
    return "To set a new password for a maintainer: fullpass changepassword USER"
