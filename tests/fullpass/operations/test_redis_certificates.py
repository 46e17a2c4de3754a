"""The broker, the cache and `doctor` against a real Redis that speaks TLS."""

import subprocess

import kombu
import pytest
import redis

from fullpass.environment import SiteVariables
from fullpass.operations.services import diagnose_services
from fullpass_formats.problems import InvalidInput
from tests.services import Redis, program


class TlsRedis(Redis):
    """Its certificate is its own authority, and names only localhost."""

    def command(self):
        names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        files = ["-keyout", "key.pem", "-out", "ca.pem"]
        request = [program("openssl"), "req", "-x509", *key, *names, *files]
        subprocess.run(request, cwd=self.folder, check=True, capture_output=True)
        return [
            *super().command(),
            *("--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no"),
            *("--tls-cert-file", "ca.pem", "--tls-key-file", "key.pem", "--requirepass", "p/w"),
        ]


@pytest.fixture(scope="module")
def address():
    with TlsRedis() as server:

        def as_read(host, query):
            typed = f"rediss://:p%2Fw@{host}:{server.port}/0{query}"
            given = {"REDIS_URL": typed.replace("CA", str(server.folder / "ca.pem"))}
            return SiteVariables.read(given).redis_url

        yield as_read


def as_the_broker(url):
    with kombu.Connection(url, transport_options={"max_retries": 0}) as broker:
        return broker.default_channel.client.ping()


def as_the_cache(url):
    with redis.Redis.from_url(url) as client:
        return client.ping()


@pytest.mark.parametrize("ping", [as_the_broker, as_the_cache])
@pytest.mark.parametrize(("host", "query"), [("localhost", ""), ("127.0.0.1", "?ssl_ca_certs=CA")])
def test_an_unknown_authority_or_another_name_is_refused(address, ping, host, query):
    with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"):
        ping(address(host, query))


@pytest.mark.parametrize("ping", [as_the_broker, as_the_cache])
@pytest.mark.parametrize(
    ("host", "query"),
    [
        ("localhost", "?ssl_ca_certs=CA"),
        ("127.0.0.1", "?ssl_ca_certs=CA&ssl_check_hostname=false"),
        ("127.0.0.1", "?ssl_cert_reqs=none"),
        ("127.0.0.1", "?ssl_cert_reqs=CERT_NONE"),
    ],
)
def test_a_setting_in_the_address_wins(address, ping, host, query):
    assert ping(address(host, query)) is True


def test_a_misspelt_setting_is_refused(address):
    with pytest.raises(InvalidInput, match=r"REDIS_URL.*required, optional or none"):
        address("localhost", "?ssl_cert_reqs=off")


@pytest.mark.django_db
def test_doctor_gives_the_upgrade_step(address, settings):
    settings.REDIS_URL = address("localhost", "")
    assert "ssl_ca_certs" in diagnose_services()[-1].remedy
