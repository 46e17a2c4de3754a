"""What `doctor` advises on machines unlike this one."""

import re
import sys

import pytest

from grading import doctor
from grading.environments.installers.npm import Node
from grading.faults import SandboxUnavailable
from grading.options import GradingOptions

UBUNTU = {"kernel/apparmor_restrict_unprivileged_userns": "1", "user/max_user_namespaces": "63000"}


@pytest.fixture
def machine(sandbox, monkeypatch, tmp_path):
    """Has a bubblewrap that fails as the real one of that version does."""

    def refusal(version, error, settings):
        folder = sandbox.new_folder()
        script = f'[ "$1" = --version ] && echo bubblewrap {version} && exit; echo "bwrap: {error}"'
        (folder / "bwrap").write_text(f"#!/bin/sh\n{script} >&2; exit 1")
        (folder / "bwrap").chmod(0o755)
        monkeypatch.setattr("grading.sandbox.bubblewrap.SYSTEM_PATH", str(folder))
        for name, value in settings.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
        monkeypatch.setattr(doctor, "KERNEL_SETTINGS", tmp_path)
        with pytest.raises(SandboxUnavailable) as raised:
            doctor.require_sandbox(GradingOptions())
        return str(raised.value).replace(str(folder), "/usr/bin")

    return refusal


def test_an_old_bubblewrap_is_named_and_namespaces_are_not_blamed(machine):
    message = machine("0.6.1", "Unknown option --size", UBUNTU)
    assert "/usr/bin/bwrap is bubblewrap 0.6.1, and 0.7 or later is needed" in message
    assert "namespaces" not in message


def test_ubuntus_rule_is_lifted_for_bubblewrap_alone(machine):
    message = machine("0.10.0", "setting up uid map: Permission denied", UBUNTU)
    assert re.search(
        r'"/usr/bin/bwrap" flags=\(unconfined\) \{ userns, \}.*apparmor_parser', message
    )
    assert "sysctl" not in message


def test_a_kernel_that_allows_no_namespaces_gets_its_setting(machine):
    message = machine("0.9.0", "Creating new namespace failed", {"user/max_user_namespaces": "0"})
    assert message.endswith("sudo sysctl -w user.max_user_namespaces=15000")


@pytest.mark.parametrize("sandboxed", [True, False])
def test_on_macos_one_sentence_says_that_grading_needs_linux(monkeypatch, sandboxed):
    options = GradingOptions(sandbox=sandboxed)
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SandboxUnavailable, match=r"^Grading and solving need Linux[^.]*\.$"):
        doctor.require_sandbox(options)


def finding(name):
    options = GradingOptions(chromium="false", npm_registry="")
    [found] = [each for each in doctor.diagnose(options) if each.name == name]
    return found


@pytest.mark.long
@pytest.mark.parametrize(("version", "ok"), [("22.9.0", False), ("22.22.0", True)])
def test_the_version_of_node_is_checked(monkeypatch, version, ok):
    monkeypatch.setattr(Node, "verify", lambda _: f"Node v{version}, npm 11.19.1")
    assert finding("Node").ok is ok


@pytest.mark.long
def test_set_up_has_installed_a_node_that_runs_in_the_sandbox_and_an_emoji_font():
    assert finding("Node").remedy == ""
    assert finding("Emoji font").remedy == ""


@pytest.mark.long
def test_a_machine_with_no_emoji_font_is_told_of_one(monkeypatch, tmp_path):
    monkeypatch.setattr(doctor, "FONT_FOLDERS", [tmp_path])
    assert "fonts-noto-color-emoji" in finding("Emoji font").remedy
