"""Screen requests and apps for secrets and personal data. Say where they are, never what."""

import re
from collections.abc import Mapping

from authoring.curate.queries import Unusable
from fullpass_formats.files.trees import Tree
from fullpass_formats.secret_patterns import CREDENTIALS, is_environment_file, search_file

_SECRETS = CREDENTIALS | {
    "a Stripe key": rb"[sr]k_live_[A-Za-z0-9]{16}",
    "a signed token": rb"eyJ[\w-]{10,100}\.eyJ[\w-]{10}",
    "a password in an address": rb"://[\w.-]{1,64}:(?!pass(?:word)?@)[\w.!%*+~-]{4,64}@\w",
}
# In an app, such a line is more often a form's sample than a secret, so it is only pointed out.
_PASSWORD = {
    "a password": rb"(?i:password|passwd|secret|api[_ -]?key|"
    + "密码".encode()
    + rb")[\"']?(?: is |\s?[:=]\s?|"
    + "是|\uff1a".encode()
    + rb")[\"']?(?=[\w!@#$%^&*+-]{0,40}\d)[\w!@#$%^&*+-]{6,}"
}
_PERSONAL = {
    "an email address": (
        rb"(?<![\w.+-])[\w.+-]{1,64}@(?!example\.(?:com|org|net)\b|\dx\.)"
        rb"(?:[A-Za-z0-9-]{1,63}\.){1,5}[A-Za-z]{2,24}\b"
    ),
    "an identity number": (
        rb"\b(?:\d{3}-\d\d-\d{4}|[1-9]\d{5}(?:19|20)\d\d[01]\d[0-3]\d{4}[\dXx])\b"
    ),
    "a card number": rb"(?<![\w.])[3-6]\d{3}([ -]?)\d{4}\1\d{4}\1\d{4}\b",
    "a phone number": (
        rb"(?<![\w.+-])(?:\+\d{1,3}(?:[ -]?\d){9,11}|1[3-9]\d{9}"
        rb"|(?:\(\d{3}\) ?|\d{3}-)\d{3}-\d{4})\b"
    ),
}
_PRIVATE_NAME = re.compile(
    r"(?:^|/)(?:\.(?:ssh|aws|gnupg|claude|codex|vercel|netlify)/"
    r"|(?:\.(?:npmrc|netrc|pypirc|htpasswd|git-credentials|dev\.vars|mcp\.json|yarnrc\.yml)"
    r"|id_(?:rsa|dsa|ecdsa|ed25519)|(?:credentials|secrets)\.(?:json|ya?ml|toml)"
    r"|[^/]*\.(?:pem|key|p12|pfx|jks|keystore))$)",
    re.I,
)
# These files list package authors' addresses, which are public and need no warning.
_LOCK_FILES = ("package-lock.json", "yarn.lock", "pnpm-lock.yaml")


def is_private_file(path: str) -> bool:
    return is_environment_file(path) or bool(_PRIVATE_NAME.search(path))


def secret_in(text: str) -> str | None:
    """The kind of secret that the text seems to hold."""
    data = text.encode(errors="replace")
    return next((kind for kind, p in (_SECRETS | _PASSWORD).items() if re.search(p, data)), None)


def masked(text: str) -> str:
    """The text with each piece of personal data replaced by the name of its kind."""
    data = text.encode(errors="replace")
    for kind, pattern in _PERSONAL.items():
        data = re.sub(pattern, f"[{kind}]".encode(), data)
    return data.decode()


def screen_app(app: Tree) -> list[str]:
    """Raises Unusable for a secret. Returns where a person should look for personal data."""
    if secrets := _findings(app, _SECRETS):
        raise Unusable("secret", " ".join(secrets[:5]))
    own = {path: file for path, file in app.items() if not path.endswith(_LOCK_FILES)}
    return _findings(own, _PERSONAL | _PASSWORD)


def _findings(app: Tree, patterns: Mapping[str, bytes]) -> list[str]:
    return [
        f"Line {line} of {masked(path)} seems to hold {kind}."
        for path, file in app.items()
        for kind, line in search_file(file, patterns)
    ]
