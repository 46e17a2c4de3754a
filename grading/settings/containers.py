"""What the operator allows containers: hosts to reach, and room for images."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import AfterValidator

from grading.variables import AtLeast, Variables, Words, cache_folder

PACKAGE_REGISTRIES = (
    *("pypi.org", "files.pythonhosted.org", "conda.anaconda.org"),
    *("registry.npmjs.org", "registry.yarnpkg.com", "rubygems.org", "index.rubygems.org"),
    *("index.crates.io", "static.crates.io", "proxy.golang.org", "sum.golang.org"),
    *("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org"),
    *("deb.debian.org", "security.debian.org", "dl-cdn.alpinelinux.org"),
    *("archive.ubuntu.com", "security.ubuntu.com", "ports.ubuntu.com"),
)


def _expanded(names: tuple[str, ...]) -> tuple[str, ...]:
    words = {"default": PACKAGE_REGISTRIES, "none": ()}
    return tuple(host for name in map(str.lower, names) for host in words.get(name, (name,)))


class ContainerVariables(Variables):
    """Each that is set replaces the default of the `ContainerOptions` field of its name."""

    container_hosts: Annotated[Words, AfterValidator(_expanded)] | None = None
    container_runtime: str | None = None
    image_repository: str | None = None
    image_cache_mib: Annotated[int, AtLeast(0)] | None = None


@dataclass(frozen=True)
class ContainerOptions:
    # Each is a name or a pattern such as *.example.org, on ports 80 and 443, or `name:port`.
    container_hosts: tuple[str, ...] = PACKAGE_REGISTRIES
    # The engine's name for another runtime than its default, such as gVisor's runsc.
    container_runtime: str = ""
    # Where workers with separate engines share the images that they build.
    image_repository: str = ""
    image_cache_mib: int = 51_200
    # Where each image's last use is noted.
    records: str = str(cache_folder({}) / "images")

    @classmethod
    def from_environment(cls, environ: Mapping[str, str]) -> Self:
        given = ContainerVariables.read(environ).model_dump(exclude_none=True)
        return cls(**given, records=str(cache_folder(environ) / "images"))
