"""Pack `fullpass_client` and `fullpass_formats` as a wheel. Equal code gives equal bytes."""

import hashlib
import io
import zipfile
from base64 import urlsafe_b64encode
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

import fullpass_client
import fullpass_formats

# A test holds these to what the two packages import, and to pyproject.toml.
REQUIREMENTS = (
    "backports-zstd>=1; python_version < '3.14'",
    "httpx>=0.28",
    "openpyxl>=3.1",
    "pydantic>=2.10,<3",
    "pyyaml>=6",
)


@dataclass(frozen=True)
class Wheel:
    file_name: str
    content: bytes


@cache
def client_wheel() -> Wheel:
    files = package_files()
    # A site that follows the repository keeps its version number, and pip would see no change.
    digest = hashlib.sha256(f"{_record(files)}{REQUIREMENTS}".encode()).hexdigest()
    label = f"{version('fullpass')}+g{digest[:10]}"
    about = f"fullpass_client-{label}.dist-info"
    files |= {f"{about}/{name}": text.encode() for name, text in _metadata(label).items()}
    files[f"{about}/RECORD"] = f"{_record(files)}{about}/RECORD,,\n".encode()
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for path, data in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return Wheel(f"fullpass_client-{label}-py3-none-any.whl", content.getvalue())


def package_files() -> dict[str, bytes]:
    """Only Python source, so that nothing else which lies in those folders is published."""
    folders = [Path(package.__path__[0]) for package in (fullpass_client, fullpass_formats)]
    return {
        source.relative_to(folder.parent).as_posix(): source.read_bytes()
        for folder in folders
        for source in sorted(folder.rglob("*.py"))
    }


def _metadata(label: str) -> dict[str, str]:
    fields = [
        "Metadata-Version: 2.1",
        "Name: fullpass-client",
        f"Version: {label}",
        "Summary: Submit runs and import results to a Fullpass site.",
        "Requires-Python: >=3.11",
        *(f"Requires-Dist: {requirement}" for requirement in REQUIREMENTS),
    ]
    return {
        "METADATA": "\n".join(fields) + "\n",
        "WHEEL": (
            "Wheel-Version: 1.0\nGenerator: fullpass\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        ),
        "entry_points.txt": (
            "[console_scripts]\nfullpass = fullpass_client.cli:main\n"
            "[harbor.plugins]\nfullpass = fullpass_client.harbor_plugin:SaveChanges\n"
        ),
    }


def _record(files: dict[str, bytes]) -> str:
    lines = []
    for path, data in files.items():
        digest = urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{path},sha256={digest},{len(data)}\n")
    return "".join(lines)
