"""One address for Redis that the broker's library and the cache's read alike."""

from urllib.parse import parse_qsl, urlencode, urlsplit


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
