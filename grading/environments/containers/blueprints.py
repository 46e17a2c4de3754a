"""A task's services, with their images and mounts, before any is started."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from fullpass_formats.benchmarks.compose_files import (
    COMPOSE_FILE,
    Build,
    Service,
    Volume,
    read_services,
)
from fullpass_formats.benchmarks.harbor_config import (
    MAIN_SERVICE,
    EnvironmentConfig,
)
from grading.environments.containers.images import ImageSource
from grading.environments.containers.layers import is_below


@dataclass(frozen=True)
class Blueprint:
    """What a set of containers is started from. Paths in its services are relative to `folder`."""

    folder: Path
    config: EnvironmentConfig
    services: Mapping[str, Service]
    # Who owns the files that are put in the main container, if not the image's user.
    user: str = ""

    @classmethod
    def of_folder(cls, folder: Path, config: EnvironmentConfig, user: str = "") -> Self:
        services = read_services(folder, folder.name)
        main = services[MAIN_SERVICE]
        if config.docker_image:
            main = main.model_copy(update={"image": config.docker_image, "build": None})
        elif (folder / "Dockerfile").is_file() and not main.build:
            main = main.model_copy(update={"build": Build()})
        if main.network_mode == "none":
            config = config.model_copy(update={"network_mode": "no-network"})
        return cls(folder, config, services | {MAIN_SERVICE: main}, user)

    @property
    def main(self) -> Service:
        return self.services[MAIN_SERVICE]

    def source_of(self, service: Service) -> ImageSource:
        if build := service.build:
            context = (self.folder / build.context).resolve()
            return ImageSource("", context, build.dockerfile, build.args, build.target)
        return ImageSource(service.image)

    @property
    def host_names(self) -> list[str]:
        """Those by which several services find each other."""
        return [
            alias
            for name, service in self.services.items()
            for alias in (name, service.hostname, service.container_name, *service.aliases)
            if alias and (len(self.services) > 1 or service.aliases)
        ]

    def path_of(self, volume: Volume) -> str:
        """Where a mounted path is in the task's folder."""
        path = (self.folder / volume.source).resolve()
        return str(path.relative_to(self.folder.parent.resolve()))

    def is_bound(self, service: Service, volume: Volume) -> bool:
        """Whether a path must be a real mount: it is read-only, or a folder that others mount too.

        Any other is copied into the container, where the limit on disk holds for it.
        """
        if not volume.is_path:
            return False
        others = (v for each in self.services.values() for v in each.volumes if v is not volume)
        is_shared = self.path_of(volume) in (self.path_of(v) for v in others if v.is_path)
        read_only = (each.target for each in service.mounts if each.read_only)
        is_folder = not (self.folder / volume.source).is_file()
        return is_below(volume.target, read_only) or (is_shared and is_folder)

    @property
    def has_loose_files(self) -> bool:
        """Harbor puts the folder's files in the working directory, if they define no image."""
        defines = any((self.folder / name).exists() for name in ("Dockerfile", COMPOSE_FILE))
        return bool(self.config.docker_image) and self.folder.is_dir() and not defines
