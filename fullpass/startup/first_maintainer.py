"""The account that a new site's operator signs in with."""

import secrets

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX

from leaderboard.models import User

USERNAME = "maintainer"


def sign_in_advice() -> str:
    """Create the first maintainer if needed. The advice shows its password until it is used."""
    kept = settings.DATA_DIR / "first-password"
    maintainers = User.objects.filter(is_maintainer=True)
    with_password = maintainers.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    # A restart must not undo a demotion or suspension, as where the others sign in with GitHub.
    stepped_down = User.objects.filter(
        username=USERNAME, is_maintainer=False, account_events__isnull=False
    )
    if not with_password.exists() and not stepped_down.exists():
        kept.touch(mode=0o600)
        kept.write_text(secrets.token_urlsafe(12))
        user, _ = User.objects.get_or_create(username=USERNAME)
        user.is_maintainer = True
        user.set_password(kept.read_text())
        user.save()
    unused = maintainers.filter(username=USERNAME, last_login=None).first()
    if unused and kept.exists() and unused.check_password(kept.read_text()):
        return f"Sign in as {USERNAME} with the password {kept.read_text()}"
    kept.unlink(missing_ok=True)
    return "To set a new password for a maintainer: fullpass changepassword USER"
