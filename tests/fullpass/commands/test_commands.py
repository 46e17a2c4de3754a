import socket

import pytest

from tests.live import Site
from tests.services import free_port


def test_doctor_names_what_is_missing_and_its_remedy(tmp_path):
    absent = {"FULLPASS_CHROMIUM": "/nowhere", "REDIS_URL": f"redis://127.0.0.1:{free_port()}"}
    doctor = Site.at(tmp_path, **absent).run("doctor", check=False)
    assert doctor.returncode == 1
    assert "Chromium" in doctor.stderr
    assert "Start Redis" in doctor.stdout


def test_a_bad_setting_is_named_without_a_traceback(tmp_path):
    done = Site.at(tmp_path, FULLPASS_LEASE_SECONDS="soon").run("doctor", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "FULLPASS_LEASE_SECONDS" in done.stderr


def test_serve_refuses_a_taken_port_and_a_public_site_without_a_sandbox(tmp_path):
    site = Site.migrated(tmp_path)
    with socket.create_server(("127.0.0.1", site.port)):
        assert "Cannot listen" in site.run("serve", "--port", site.port, check=False).stderr
    public = site.run("serve", "--host=0.0.0.0", "--port", site.port, "--no-sandbox", check=False)
    assert (public.returncode, "--no-sandbox" in public.stderr) == (1, True)


@pytest.mark.parametrize(
    "setting",
    [{"REDIS_URL": "127.0.0.1:6379"}, {"DATABASE_URL": "postgres://me:se/cr#et@127.0.0.1/site"}],
)
def test_an_address_that_cannot_be_read_is_named_and_not_quoted(tmp_path, setting):
    [(name, address)] = setting.items()
    done = Site.at(tmp_path, **setting).run("doctor", check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert (name in done.stderr, address in done.stderr) == (True, False)


@pytest.mark.long
def test_a_second_serve_on_one_data_folder_is_refused(tmp_path):
    site = Site.migrated(tmp_path, FULLPASS_WEB_WORKERS="1")
    with site.serving("--empty"):
        second = site.run("serve", "--empty", "--port", free_port(), check=False)
        assert second.returncode == 1
        assert f"Another `fullpass serve` is using the data folder {tmp_path}" in second.stderr
        assert site.api().get("benchmarks/").status_code == 200
