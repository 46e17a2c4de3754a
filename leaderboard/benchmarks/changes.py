"""What differs between two versions of a benchmark."""

from fullpass_formats.benchmarks.task_files import is_solution
from leaderboard import blobs


def is_same_task(one: str, other: str) -> bool:
    """Takes the trees of two task folders. A reference solution changes no score."""
    return one == other or bool(one and other and _graded_files(one) == _graded_files(other))


def _graded_files(tree: str) -> dict[str, str]:
    return {path: digest for path, digest in blobs.read_tree(tree).items() if not is_solution(path)}
