"""Harbor tasks as they are, graded under a real engine."""

import tarfile
import time

import pytest

from fullpass_formats.files.layers import join_steps, start_of_work
from fullpass_formats.grades.verdicts import Outcome, encode
from grading.faults import EnvironmentFailed, NeedsRunningProcess
from tests.containers import (
    HALF_RIGHT,
    IMAGE,
    PYTEST,
    REWARD_BY_STATUS,
    RIGHT,
    STARTING,
    write_files,
    write_layer,
)


def script(lines):
    return f"#!/bin/bash\n{lines}\n"


def test_the_reward_decides_and_the_tests_are_the_criteria(grader):
    assert encode(grader.reference().verdicts) == "PP"
    assert encode(grader.untouched().verdicts) == "FF"
    grade = grader.files({"sums.py": HALF_RIGHT})
    assert encode(grade.verdicts) == "PF"
    assert grade.criteria[0].text.endswith("test_add")
    assert grade.rewards == {"reward": 0}
    assert grade.image.startswith("sha256:")
    assert "-    return 0\n+    return a + b" in grader.read("diff")


def test_a_patch_is_applied_to_the_working_directory(grader):
    patch = grader.root / "sums.patch"
    patch.write_text(
        "--- a/sums.py\n+++ b/sums.py\n@@ -1,4 +1,4 @@\n def add(a, b):\n-    return 0\n"
        "+    return a + b\n \n \n"
    )
    assert encode(grader.grade(patch).verdicts) == "PF"
    patch.write_text("--- a/other.py\n+++ b/other.py\n@@ -1 +1 @@\n-a\n+b\n")
    assert grader.grade(patch).message == "The patch does not apply to the starting project."


def test_a_layer_keeps_modes_links_and_deletions(grader):
    checks = "[ -L /opt/link ] && [ $(/opt/link) = hello ] && [ ! -e /app/sums.py ]"
    grader.define({"tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}")})
    grader.without_reference()
    files = {"/opt/tool": "#!/bin/sh\necho hello\n", "/app/sums.py": None}
    assert encode(grader.layer(files, {"/opt/link": "tool"}).verdicts) == "P"
    assert "--- a/sums.py\n+++ /dev/null" in grader.read("diff")


def test_what_the_images_shell_prints_as_it_starts_spoils_no_layer(grader):
    dockerfile = (grader.folder / "environment/Dockerfile").read_text()
    noisy = "ENV LC_ALL=xx_XX.UTF-8 BASH_ENV=/greeting\nCOPY greeting /\n"
    grader.define({"environment/Dockerfile": dockerfile + noisy, "environment/greeting": "echo hi"})
    assert encode(grader.reference().verdicts) == "PP"


def test_a_layer_keeps_access_control_lists(grader):
    # Version 2, then the owner, user 1234, the group, the mask and others.
    acl = "02000000 01000700ffffffff 02000700d2040000 04000500ffffffff 10000700ffffffff"
    value = f"bytes.fromhex('{acl} 20000000ffffffff')"
    places = "[('/srv', 'system.posix_acl_default'), ('sums.py', 'system.posix_acl_access')]"
    solution = f"[os.setxattr(*place, {value}) for place in {places}]"
    checks = f"assert all(os.getxattr(*place) == {value} for place in {places})"
    grader.define(
        {
            "tests/test.sh": script(f'python3 -c "import os; {checks}"\n{REWARD_BY_STATUS}'),
            "solution/solve.sh": script(f'touch /srv sums.py; python3 -c "import os; {solution}"'),
        }
    )
    assert encode(grader.reference().verdicts) == "P"


def test_the_references_layer_holds_its_deletions_and_owners(grader):
    checks = "[ ! -e /app/sums.py ] && [ $(stat -c %u:%a /srv/kept) = 1234:640 ]"
    solution = "rm sums.py; touch /srv/kept; chown 1234 /srv/kept; chmod 640 /srv/kept"
    grader.define(
        {
            "tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}"),
            "solution/solve.sh": script(solution),
        }
    )
    assert encode(grader.reference().verdicts) == "P"


def test_a_folder_keeps_its_modes_and_belongs_to_the_agents_user(grader):
    checks = '[ "$(stat -c %U:%a keys keys/private | xargs)" = "nobody:700 nobody:600" ]'
    files = {"tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}"), "tests/test_sums.py": None}
    grader.define(files | {"task.toml": 'agent.user = "nobody"'})
    grader.without_reference()
    app = write_files(grader.root / "app", {"keys/private": ""})
    (app / "keys").chmod(0o700)
    (app / "keys/private").chmod(0o600)
    assert encode(grader.grade(app).verdicts) == "P"


def test_tests_that_the_reference_fails_too_give_no_score(grader):
    grader.define({"tests/test_sums.py": "def test_tool():\n    import a_tool_that_is_missing"})
    with pytest.raises(EnvironmentFailed, match="even on the reference"):
        grader.files({"sums.py": RIGHT})


def test_a_reference_that_changes_nothing_holds_up_no_score(grader):
    grader.define({"solution/solve.sh": script("echo there is no solution")})
    assert encode(grader.files({"sums.py": HALF_RIGHT}).verdicts) == "PF"


def test_a_damaged_layer_is_the_submissions_failure(grader):
    (layer := grader.root / "sums.layer.tar").write_bytes(b"not a tar file" * 100)
    grade = grader.grade(layer)
    assert grade.outcome == Outcome.BUILD_FAILED
    assert "damaged" in grade.message


def test_a_reward_with_no_tests_is_kept_as_it_is(grader):
    grader.define({"tests/test.sh": script("echo 0.8765 > /logs/verifier/reward.txt")})
    grade = grader.files({"sums.py": RIGHT})
    assert grade.partial_reward == 0.8765
    assert encode(grade.verdicts) == "F"


def test_every_named_reward_must_be_full(grader):
    line = """echo '{"right": 1, "fast": 0.5}' > /logs/verifier/reward.json"""
    grader.define({"tests/test.sh": script(line)})
    grade = grader.files({"sums.py": RIGHT})
    assert grade.rewards == {"right": 1, "fast": 0.5}
    assert grade.partial_reward == 0.75


def test_tests_that_a_crash_hides_still_count(grader):
    grade = grader.files({"sums.py": "def broken(:\n"})
    assert encode(grade.verdicts) == "FF"


def test_directory_user_variables_and_health_check_are_the_tasks(grader, monkeypatch):
    monkeypatch.setenv("GREETING", "from the worker")
    config = """
        [environment]
        workdir = "/srv"
        env = {GREETING = "${GREETING:-hello}"}
        healthcheck = {command = "test -e /tmp/up", interval_sec = 1, retries = 60}
        [verifier]
        user = "nobody"
        env = {EXPECTED = "hello"}
    """
    checks = (
        '[ "$PWD $(whoami) $GREETING $EXPECTED" = "/srv nobody hello hello" ] && ls /tmp/up new'
    )
    entrypoint = '["sh", "-c", "(sleep 2; touch /tmp/up) & exec \\"$@\\"", "sh"]'
    grader.define(
        {
            "task.toml": config,
            "environment/Dockerfile": f"FROM {IMAGE}\nENTRYPOINT {entrypoint}\n",
            "tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}"),
        }
    )
    assert encode(grader.files({"new": ""}).verdicts) == "P"


def test_a_separate_verifier_gets_the_artifacts_and_nothing_else(grader):
    grader.define(
        {
            "task.toml": 'artifacts = ["/app/sums.py"]\nverifier.environment_mode = "separate"',
            "tests/Dockerfile": f"FROM {IMAGE}\nCOPY . /tests\n",
            "tests/test.sh": script(f"[ ! -e /app/other ] && {PYTEST}"),
        }
    )
    assert encode(grader.files({"sums.py": RIGHT, "other": ""}).verdicts) == "PP"


def test_steps_are_verified_in_turn_and_end_below_their_least_reward(grader):
    steps = '[[steps]]\nname = "one"\nmin_reward = 1\n[[steps]]\nname = "two"\n'
    files = {"task.toml": steps, "steps/two/workdir/setup.sh": "touch prepared"}
    files["steps/one/workdir/stub"] = "to be edited"
    for name, needs in (("one", "one"), ("two", "two prepared")):
        files |= {
            f"steps/{name}/instruction.md": f"Make the file {name}.",
            f"steps/{name}/solution/solve.sh": script(f"touch {name}"),
            f"steps/{name}/tests/test.sh": script(f"ls {needs}\n{REWARD_BY_STATUS}"),
        }
    grader.define(files | {"tests/test_sums.py": None})
    assert grader.reference().rewards == {"reward": 1}
    assert grader.files({"one": ""}).partial_reward == 0.5
    assert grader.files({"two": ""}).rewards == {"reward": 0}
    grader.define({"steps/one/tests/test.sh": script(f"grep done stub\n{REWARD_BY_STATUS}")})
    assert grader.files({"stub": "done", "two": ""}).rewards == {"reward": 1}


def test_each_step_is_verified_on_the_state_that_it_left(grader):
    before = 'healthcheck = {command = "grep one note", retries = 1}'
    files = {"task.toml": f'[[steps]]\nname = "one"\n[[steps]]\nname = "two"\n{before}'}
    for name in ("one", "two"):
        files |= {
            f"steps/{name}/instruction.md": f"Write {name} in the file note.",
            f"steps/{name}/solution/solve.sh": script(f"echo {name} > note"),
            f"steps/{name}/tests/test.sh": script(f"grep {name} note\n{REWARD_BY_STATUS}"),
        }
    grader.define(files | {"tests/test_sums.py": None})
    assert grader.reference().rewards == {"reward": 1}
    steps = [write_layer(grader.root / f"{note}.gz", {"/app/note": note}) for note in ("1", "two")]
    join_steps(steps, layer := grader.root / "sums.layer.tar.gz")
    assert grader.grade(layer).partial_reward == 0.5
    assert "+++ b/step 1/note" in grader.read("diff")


def test_services_of_a_compose_file_are_reached_by_name(grader):
    compose = f"""
        services:
          main:
            depends_on: {{store: {{condition: service_healthy}}}}
            volumes: ["shared:/shared"]
          store:
            image: {IMAGE}
            networks: {{default: {{aliases: [shop.test]}}}}
            command: sh -c "cp /given/answer /shared; cd /given; python3 -m http.server 8000"
            volumes: ["./given:/given", "shared:/shared"]
            healthcheck: {{test: [CMD, curl, -sf, "localhost:8000"], interval: 1s, retries: 60}}
    """
    checks = "curl -sf store:8000/answer | cmp - answer && cmp /shared/answer answer"
    grader.define(
        {
            "environment/docker-compose.yaml": compose,
            "environment/given/answer": "42",
            "solution/solve.sh": script("curl -sO shop.test:8000/answer"),
            "tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}"),
        }
    )
    assert encode(grader.reference().verdicts) == "P"


def test_a_task_that_needs_a_running_process_gives_no_score(grader):
    start = "python3 -m http.server 8000 &\nuntil curl -s localhost:8000; do sleep 0.1; done"
    grader.define(
        {
            "solution/solve.sh": script(start),
            "tests/test.sh": script(f"curl -sf localhost:8000\n{REWARD_BY_STATUS}"),
        }
    )
    with pytest.raises(NeedsRunningProcess):
        grader.files({"serve.sh": "python3 -m http.server 8000"})


@pytest.mark.parametrize("has_reference", [True, False])
def test_a_verifier_that_lacks_its_tools_gives_no_score(grader, has_reference):
    grader.define({"tests/test.sh": script(f"uvx pytest /tests\n{REWARD_BY_STATUS}")})
    if not has_reference:
        grader.without_reference()
    with pytest.raises(EnvironmentFailed, match="does not work here"):
        grader.files({"sums.py": RIGHT})


def test_an_image_that_does_not_build_says_why(grader):
    grader.define({"environment/Dockerfile": f"FROM {IMAGE}\nRUN echo no such tool; false\n"})
    lines = []
    with pytest.raises(EnvironmentFailed, match="could not be built") as raised:
        grader.grade(grader.folder / "project", on_progress=lines.append)
    assert "no such tool" in raised.value.detail
    assert "RUN echo" in lines[-1]


def test_a_patch_decides_whether_a_script_is_executable(grader):
    grader.without_reference()
    grader.define(
        {
            "environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR /app\nCOPY *.sh ./\n",
            **dict.fromkeys(("environment/run.sh", "environment/lib.sh"), "#!/bin/sh\n"),
            "tests/test.sh": script(f"[ -x run.sh -a ! -x lib.sh ]\n{REWARD_BY_STATUS}"),
        }
    )
    (patch := grader.root / "sums.patch").write_text(
        "diff --git a/run.sh b/run.sh\nold mode 100644\nnew mode 100755\n"
        "diff --git a/lib.sh b/lib.sh\n--- a/lib.sh\n+++ b/lib.sh\n@@ -1 +1,2 @@\n #!/bin/sh\n+:\n"
    )
    assert encode(grader.grade(patch).verdicts) == "P"


def test_a_folder_may_take_the_place_of_a_file(grader):
    grader.without_reference()
    grader.define({"tests/test.sh": script(f"ls sums.py/inner\n{REWARD_BY_STATUS}")})
    assert encode(grader.files({"sums.py/inner": ""}).verdicts) == "P"


@pytest.mark.parametrize("path", ["/app", "/usr/bin/sh"])
def test_a_layer_that_wrecks_its_container_scores_zero(grader, path):
    assert set(encode(grader.layer({path: None}).verdicts)) == {"F"}


def test_the_diff_of_a_large_folder_shows_only_what_it_changes(grader):
    same = {f"lib/{number}.py": "" for number in range(250)}
    grader.without_reference()
    grader.define({f"environment/{path}": text for path, text in same.items()})
    grader.define({"environment/Dockerfile": f"FROM {IMAGE}\nWORKDIR /app\nCOPY . .\n"})
    grader.files(same | {"sums.py": "wrong"})
    assert "+wrong" in grader.read("diff")
    assert "lib/" not in grader.read("diff")


def test_a_mounted_folder_that_is_empty_or_absent_is_made(grader):
    grader.without_reference()
    (grader.folder / "environment/empty").mkdir()
    compose = "services: {main: {volumes: ['./empty:/empty', './absent:/absent']}}"
    checks = script(f"[ -d /empty -a -d /absent ]\n{REWARD_BY_STATUS}")
    grader.define({"environment/docker-compose.yaml": compose, "tests/test.sh": checks})
    assert encode(grader.untouched().verdicts) == "P"


def test_java_gets_the_proxy_beside_the_tasks_own_options(grader):
    grader.without_reference()
    checks = "[[ $MAVEN_OPTS = *proxyHost*-Dof=image && $GRADLE_OPTS = *proxyHost*-Dof=task ]]"
    grader.define(
        {
            "task.toml": 'environment.env = {GRADLE_OPTS = "-Dof=task"}',
            "environment/Dockerfile": f"FROM {IMAGE}\nENV MAVEN_OPTS=-Dof=image\n",
            "tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}"),
        }
    )
    assert encode(grader.untouched().verdicts) == "P"


def test_names_that_are_not_text_cost_a_layer_nothing(grader):
    layer = {"/app/sums.py": RIGHT, "/app/caf\udce9\n.py": "import _pytest"}
    assert encode(grader.layer(layer).verdicts) == "PP"


def with_checks(grader, checks, build="touch built"):
    """The image has sums.py, and what `build` makes of it."""
    grader.without_reference()
    dockerfile = (grader.folder / "environment/Dockerfile").read_text()
    grader.define(
        {
            "environment/Dockerfile": f"{dockerfile}RUN {build}\n",
            "tests/test.sh": script(f"{checks}\n{REWARD_BY_STATUS}"),
            "tests/test_sums.py": None,
        }
    )


def dated_layer(grader, times, started=None):
    with tarfile.open(layer := grader.root / "sums.layer.tar", "w") as archive:
        if started:
            archive.addfile(start_of_work(started))
        for name, seconds in times.items():
            entry = tarfile.TarInfo(f"app/{name}")
            entry.mtime = seconds
            archive.addfile(entry)
    return layer


def test_work_from_before_the_image_was_built_is_newer_than_it_and_keeps_its_order(grader):
    order = "sums.py -nt built -a sums.o -nt sums.py -a a.h -nt sums.o -a /tests/test.sh -nt a.h"
    chosen = '"$(stat -c %Y past future | xargs)" = "946684800 4000000000"'
    with_checks(grader, f"[ {order} -a {chosen} ]")
    worked = 1_700_000_000
    times = {"sums.py": worked, "sums.o": worked + 1, "a.h": worked + 3600}
    layer = dated_layer(grader, times | {"past": 946_684_800, "future": 4_000_000_000})
    assert encode(grader.grade(layer).verdicts) == "P"


def test_an_image_built_during_the_work_hides_no_earlier_edit(grader):
    with_checks(grader, "[ sums.py -nt built -a late -nt sums.py -a chosen -ot built ]")
    grader.files({"sums.py": STARTING})
    now = time.time()
    times = {"chosen": now - 40 * 86400, "sums.py": now - 30 * 86400, "late": now}
    layer = dated_layer(grader, times, started=now - 31 * 86400)
    assert encode(grader.grade(layer).verdicts) == "P"


def test_a_time_that_was_set_on_purpose_stays_though_it_is_the_newest(grader):
    with_checks(grader, '[ "$(stat -c %Y sums.py)" = 946684800 ]')
    grader.define({"solution/solve.sh": script("touch -d @946684800 sums.py /app")})
    assert encode(grader.reference().verdicts) == "P"


def test_work_on_this_very_image_keeps_every_time(grader):
    with_checks(grader, "[ -e copy -a ! copy -nt built -a ! copy -ot built ]")
    grader.define({"solution/solve.sh": script("cp -p built copy")})
    assert encode(grader.reference().verdicts) == "P"


def test_a_folders_edits_are_newer_than_what_was_built_in_it(grader):
    with_checks(grader, "[ a.c -nt a.o -a a.o -nt sums.py ]")
    assert encode(grader.files({"a.c": "", "a.o": "\0", "sums.py": STARTING}).verdicts) == "P"


def test_a_patch_takes_the_folders_that_it_empties_with_it(grader):
    build = "mkdir -p a/b/c a/empty && echo old > a/b/c/file"
    with_checks(grader, "[ ! -e a/b -a -d a/empty ]", build)
    patch = grader.root / "sums.patch"
    patch.write_text("--- a/a/b/c/file\n+++ /dev/null\n@@ -1 +0,0 @@\n-old\n")
    assert encode(grader.grade(patch).verdicts) == "P"


def test_a_patch_may_change_an_images_packages_and_link_anywhere(grader):
    build = "mkdir node_modules && echo old > node_modules/a"
    with_checks(grader, "grep -q new node_modules/a && [ -x shell ]", build)
    (patch := grader.root / "sums.patch").write_text(
        "diff --git a/node_modules/a b/node_modules/a\n"
        "--- a/node_modules/a\n+++ b/node_modules/a\n@@ -1 +1 @@\n-old\n+new\n"
        "diff --git a/shell b/shell\nnew file mode 120000\n"
        "--- /dev/null\n+++ b/shell\n@@ -0,0 +1 @@\n+/bin/sh\n\\ No newline at end of file\n"
        "diff --git a/a.png b/a.png\nnew file mode 100644\n"
        "Binary files /dev/null and b/a.png differ\n"
    )
    assert encode(grader.grade(patch).verdicts) == "P"
    assert "were dropped, and not graded:\n#   a.png" in grader.read("diff")


def test_a_service_is_awaited_by_its_images_own_health_check(grader):
    with_checks(grader, "[ -e /shared/up ]")
    compose = """
        services:
          main: {depends_on: {store: {condition: service_healthy}}, volumes: ["shared:/shared"]}
          store: {build: store, volumes: ["shared:/shared"]}
    """
    # Only its check makes the file, so the test cannot pass by being late.
    store = f"FROM {IMAGE}\nHEALTHCHECK --interval=1h CMD touch /shared/up\nCMD sleep 600\n"
    files = {"docker-compose.yaml": compose, "store/Dockerfile": store}
    grader.define({f"environment/{path}": text for path, text in files.items()})
    assert encode(grader.untouched().verdicts) == "P"
