"""Settings from the environment, and the diagnosis of a machine."""

import json
from dataclasses import asdict

import pytest
from pydantic import TypeAdapter

from fullpass_formats.problems import InvalidInput
from grading.doctor import diagnose, require_sandbox
from grading.environments.installers.chromium import find_chromium
from grading.faults import SandboxUnavailable
from grading.options import GradingOptions


def test_options_come_from_the_environment_and_survive_json():
    options = GradingOptions.from_environment(
        {"FULLPASS_NO_SANDBOX": "1", "FULLPASS_PAGE_SECONDS": "2.5", "FULLPASS_CHROMIUM": ""}
    )
    places = {"cdn": options.cdn, "build_cache": options.build_cache}
    assert options == GradingOptions(sandbox=False, page_seconds=2.5, **places)
    assert TypeAdapter(GradingOptions).validate_json(json.dumps(asdict(options))) == options


def test_every_bad_setting_is_named():
    environment = {
        "FULLPASS_NO_SANDBOX": "maybe",
        "FULLPASS_BUILD_SECONDS": "0",
        "FULLPASS_PAGE_SECONDS": "nan",
        "FULLPASS_CDN_HOSTS": "*.localhost",
        "FULLPASS_TASK_SECONDS": "soon",
        "FULLPASS_BUILD_CACHE_MIB": "-1",
        "FULLPASS_NPM_REGISTRY": "https://me:hunter2@localhost/",
    }
    with pytest.raises(InvalidInput) as raised:
        GradingOptions.from_environment(environment)
    assert {problem.path for problem in raised.value.problems} == set(environment)
    assert "hunter2" not in str(raised.value)


def test_a_missing_program_is_diagnosed_with_its_remedy(tmp_path):
    chromium, bubblewrap, *_ = diagnose(GradingOptions(chromium=str(tmp_path / "absent")))
    assert (chromium.ok, chromium.required) == (False, True)
    assert "playwright install" in chromium.remedy
    assert bubblewrap.ok


def test_bubblewrap_that_cannot_make_namespaces_is_refused_with_its_reason(
    bench, sandbox, monkeypatch
):
    folder = sandbox.new_folder()
    (folder / "bwrap").write_text("#!/bin/sh\necho No permissions to create a namespace; exit 1")
    (folder / "bwrap").chmod(0o755)
    monkeypatch.setattr("grading.sandbox.bubblewrap.SYSTEM_PATH", str(folder))
    with pytest.raises(SandboxUnavailable, match=r"No permissions to create .* To fix it"):
        require_sandbox(GradingOptions())
    require_sandbox(GradingOptions(sandbox=False))
    bench.submit({"index.html": "Hello"})
    with pytest.raises(SandboxUnavailable, match="To fix it"):
        bench.grade(chromium="false")


def test_playwrights_download_is_used_when_path_has_only_a_snap(tmp_path, monkeypatch):
    download = tmp_path / "chromium-1200/chrome-linux64/chrome"
    download.parent.mkdir(parents=True)
    download.touch()
    (tmp_path / "chromium").write_text("#!/bin/sh\nexec /snap/bin/chromium")
    (tmp_path / "chromium").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path))
    assert find_chromium(GradingOptions()) == download
