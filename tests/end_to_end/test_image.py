"""Build the Dockerfile and serve a page from it, with buildah and no container engine."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import httpx
import pytest

from grading.doctor import OLDEST_NODE, version_in
from grading.options import node_search_path
from tests.live import process
from tests.services import free_port, listens, program, wait_for

ROOT = Path(__file__).parents[2]
AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


@pytest.mark.slow
def test_the_image_builds_and_serves_the_front_page_as_an_ordinary_user(tmp_path):
    store = [
        f"--root={tmp_path / 'store'}",
        f"--runroot={tmp_path / 'run'}",
        "--storage-driver=vfs",
    ]
    buildah = [program("buildah"), *store]

    def run(*arguments):
        done = subprocess.run([*buildah, *arguments], stdout=subprocess.PIPE, text=True)
        assert done.returncode == 0, done.stdout[-4000:]
        return done.stdout.strip()

    # The base is made from Debian's packages and this machine's Node, so that no image registry is
    # needed. Like Node's own image, it has Node in /usr/local/bin and a user named node.
    base = tmp_path / "base.tar"
    packages = ["--variant=apt", "--include=passwd"]
    subprocess.run([program("mmdebstrap"), "--quiet", *packages, "trixie", base], check=True)
    empty = run("from", "scratch")
    run("add", empty, base, "/")
    node = Path(shutil.which("node", path=node_search_path())).resolve().parents[1]
    run("add", empty, node, "/opt/node")
    finish = "ln -s /opt/node/bin/n[op][dmx]* /usr/local/bin && /usr/sbin/useradd -m -u 1000 node"
    run("run", "--isolation=chroot", empty, "--", "sh", "-c", finish)
    run("commit", "--quiet", empty, "base")
    empty = run("from", "scratch")
    run("add", empty, program("micromamba"), "/bin/micromamba")
    run("commit", "--quiet", empty, "micromamba")
    # This machine's authorities, in case its package mirror needs them.
    (tmp_path / "pip.conf").write_text("[global]\ncert = /run/authorities.pem\n")
    mounts = {AUTHORITIES: "/run/authorities.pem", tmp_path / "pip.conf": "/etc/pip.conf"}
    trust = [f"--volume={source}:{target}:ro" for source, target in mounts.items()]
    options = ["--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base"]
    options.append("--build-arg=MICROMAMBA=localhost/micromamba")
    run("bud", *options, *trust, "--tag=fullpass", ROOT)

    container = run("from", "--pull-never", "localhost/fullpass")
    inside = ["run", "--isolation=chroot", container, "--"]
    assert run(*inside, "id", "-u") == "1000"
    assert version_in(run(*inside, "node", "--version")) >= OLDEST_NODE
    assert "Emoji" in run(*inside, "find", "/usr/share/fonts")
    assert "Chromium" in run(*inside, "chromium-headless-shell", "--version")
    assert "Free Software" in run(*inside, "sh", "-c", "make --version && g++ --version")
    # The example asks for a Python that Debian 13 does not have.
    example = [f"--volume={ROOT / 'examples/writing-a-benchmark'}:/example:ro", *trust]
    names = ("SSL_CERT_FILE", "MAMBA_SSL_VERIFY")
    example += [f"--env={name}=/run/authorities.pem" for name in names]
    # A chroot may not make user namespaces, and the example is our own code.
    check = ["env", "FULLPASS_NO_SANDBOX=1", "fullpass", "benchmark", "check", "/example"]
    assert "solution passes (1 graded)" in run("run", *example, *inside[1:], *check, "--task=slugs")
    port = free_port()
    serve = [*buildah, *inside, "tini", "-s", "--", "fullpass", "web", f"--port={port}"]
    with process(serve, tmp_path / "web.log", start_new_session=True) as server:
        try:
            wait_for(lambda: listens(port) or server.poll() is not None, 300, "the image's site")
            page = httpx.get(f"http://127.0.0.1:{port}/", timeout=60).text
        finally:
            os.killpg(server.pid, signal.SIGTERM)
    assert "gpt-6-astra" in page
    wait_for(lambda: not listens(port), what="the site to stop")
    run("rm", "--all")
    run("rmi", "--all", "--force")
