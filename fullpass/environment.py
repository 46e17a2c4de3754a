"""The site's environment variables. docs/configuration.md says what each does."""

import secrets
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import parse_qsl, urlencode, urlsplit

import dj_database_url
from django.core.exceptions import ImproperlyConfigured
from pydantic import AfterValidator, Field

from fullpass_formats.limits import DEFAULT_LIMITS, MIB
from fullpass_formats.problems import InvalidInput, ProblemList
from grading.sandbox.monitor import core_count
from grading.variables import AtLeast, Flag, Variables, Words, address, expecting


def verified_by_default(address: str) -> str:
    """Unless told to, kombu checks no certificate, and sends the password to whoever answers."""
    url = urlsplit(address)
    if url.scheme != "rediss":
        return address
    options = dict(parse_qsl(url.query))
    # kombu also takes the spelling CERT_NONE, but redis-py does not.
    wanted = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if wanted not in ("required", "optional", "none"):
        raise ValueError("ssl_cert_reqs has an unknown value.")
    options["ssl_cert_reqs"] = wanted
    options.setdefault("ssl_check_hostname", "false" if wanted == "none" else "true")
    return url._replace(query=urlencode(options)).geturl()


_ESCAPED = "with any / # ? or @ in its password percent-encoded"


def _database_address(url: str) -> str:
    if not url.startswith(("postgres://", "postgresql://", "sqlite://")):
        raise ValueError
    dj_database_url.parse(url)
    return url


Count = Annotated[int, AtLeast(0)]
Positive = Annotated[int, AtLeast(1)]
SiteAddress = Annotated[
    str, address("https", "http"), expecting("an address that starts with https:// or http://")
]
DatabaseAddress = Annotated[
    str,
    AfterValidator(_database_address),
    expecting(f"an address that starts with postgres:// or sqlite://, {_ESCAPED}"),
]
RedisAddress = Annotated[
    str,
    address("redis", "rediss"),
    AfterValidator(verified_by_default),
    expecting(
        f"an address that starts with redis:// or rediss://, {_ESCAPED}, and with ssl_cert_reqs, "
        "if at all, as required, optional or none"
    ),
]
MailAddress = Annotated[
    str,
    address("smtp+tls", "smtps", "smtp"),
    expecting(f"an address that starts with smtp+tls://, smtps:// or smtp://, {_ESCAPED}"),
]


class SiteVariables(Variables):
    debug: Flag = False
    secret_key: str = Field("", repr=False)
    url: SiteAddress = ""
    hosts: Words = ()
    proxies: Count | None = None
    no_sandbox: Flag = False
    rate_limits: Flag = True
    front_benchmark: str = "co-design-bench"

    database_url: DatabaseAddress = Field("", validation_alias="DATABASE_URL", repr=False)
    redis_url: RedisAddress = Field("", validation_alias="REDIS_URL", repr=False)
    s3_bucket: str = ""

    web_workers: Positive = Field(default_factory=lambda: min(2, core_count()))
    grading_slots: Positive = Field(default_factory=lambda: core_count())
    agent_slots: Positive = 4
    launch_config: str = ""
    lease_seconds: Positive = 60
    sweep_seconds: Positive = 5

    max_upload_bytes: Positive = DEFAULT_LIMITS.archive_bytes
    max_unpacked_bytes: Positive = DEFAULT_LIMITS.unpacked_bytes
    max_entries: Positive = DEFAULT_LIMITS.entries
    max_depth: Positive = DEFAULT_LIMITS.depth
    max_json_bytes: Positive = DEFAULT_LIMITS.json_bytes
    upload_part_bytes: Positive = 8 * MIB
    daily_runs: Count = 5
    daily_imports: Count = 20
    daily_refunds: Positive = 50

    private: Flag = False
    close_signup: Flag = False
    smtp_url: MailAddress = Field("", repr=False)
    mail_from: str = ""
    github_url: SiteAddress = ""
    github_client_id: str = ""
    github_secret: str = Field("", repr=False)

    metrics_token: str = Field("", repr=False)
    evidence_days: Count = 0
    clean_hours: Positive = 1
    log_format: Annotated[Literal["plain", "json"], expecting("plain or json")] = "plain"


def read_site_variables() -> SiteVariables:
    problems = ProblemList()
    try:
        return SiteVariables.read()
    except InvalidInput as refusal:
        problems.extend(refusal.problems)
    # Only a start that fails anyway pays for this import. It lets one message name every problem.
    from grading.options import GradingOptions

    with problems.collecting():
        GradingOptions.from_environment()
    raise ImproperlyConfigured("\n".join(map(str, problems.listed())))


@cache
def stored_secret(path: Path) -> str:
    """The secret kept in `path`. The first process to ask makes it, and all others agree."""
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()
