"""A deployment: processes that share nothing but PostgreSQL, Redis and a bucket."""

import subprocess
from contextlib import ExitStack

from tests import factories, services
from tests.authoring.gateway.scripted_provider import scripted_provider
from tests.authoring.solve.streaming_model import KEY
from tests.live import Site, process, wait_for_run
from tests.submissions.launches.test_agents import CONFIGURATION, HARNESS, REPLY


def test_an_upload_and_a_launch_are_graded_by_workers_with_their_own_data_folders(tmp_path):
    with ExitStack() as stack:
        provider = stack.enter_context(scripted_provider(REPLY))
        (harness := tmp_path / "harness.py").write_text(HARNESS)
        offer = tmp_path / "launches.toml"
        offer.write_text(CONFIGURATION.format(url=provider.url, harness=harness))
        shared = {
            "DATABASE_URL": stack.enter_context(services.PostgreSQL()).url,
            "REDIS_URL": stack.enter_context(services.Redis()).url,
            **stack.enter_context(services.S3()).environment,
            "FULLPASS_LAUNCH_CONFIG": str(offer),
            "ACME_CREDENTIAL": KEY,
        }
        site = Site.at(tmp_path / "web", FULLPASS_WEB_WORKERS="1", **shared)
        running = []
        # All at once, on a database that has no tables yet.
        for name, *arguments in (["web", "--empty", f"--port={site.port}"], ["worker"], ["sweep"]):
            (tmp_path / name).mkdir()
            environment = site.environment | {"FULLPASS_DATA": str(tmp_path / name)}
            command = [site.program, name, *arguments]
            running.append(process(command, tmp_path / f"{name}.log", env=environment))
        running = [stack.enter_context(each) for each in running]
        folder = factories.benchmark_folder(tmp_path / "demo", tracks={"a": ""})
        site.run("benchmark", "add", folder, "--slug=demo")
        api = site.api(site.token())
        services.wait_for(lambda: services.listens(site.port), what="the web server")

        tags = {"benchmark": "demo", "model": "m", "harness": "h", "harness_version": "1"}
        archive = factories.zip_bytes(factories.run_files(["a"], says="one"))
        run = api.post("runs/", data=tags, files={"archive": archive}).json()
        assert wait_for_run(api, run["id"])["scores"] == {
            "full_pass": 0,
            "strict": 50,
            "graded": 50,
        }

        asked = {"benchmark": "demo", "models": ["small"], "harnesses": ["scripted"], "budget": 2}
        launch = api.post("launches/", json=asked).json()
        [launched] = launch["runs"]
        assert wait_for_run(api, launched["id"])["scores"]["strict"] == 50
        assert api.get(f"launches/{launch['id']}/").json()["spent"] == 0.1

        assert not list(tmp_path.glob("**/files"))
        assert "Storage: fullpass" in site.run("doctor").stdout
        for each in running:
            each.terminate()
        assert [each.wait(30) for each in running] == [0, 0, 0]


def test_a_worker_whose_sandbox_does_not_work_refuses_to_grade(tmp_path):
    site = Site.at(tmp_path)
    # As in a container that does not allow user namespaces.
    forbidding = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--unshare-user",
        "--disable-userns",
        "--uid",
        "1000",
    ]
    command = [*forbidding, site.program, "worker", "--queue=grading"]
    refusal = subprocess.run(
        command, env=site.environment, capture_output=True, text=True, timeout=120
    )
    assert refusal.returncode == 1
    assert "refuses to grade.\nbubblewrap: " in refusal.stderr
    unconfined = Site.at(tmp_path, FULLPASS_NO_SANDBOX="1").run("worker", check=False)
    assert (unconfined.returncode, "never runs without" in unconfined.stderr) == (1, True)
