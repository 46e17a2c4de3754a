"""A public import path. The code is in `fullpass_formats.benchmarks.tasks`."""

from fullpass_formats.benchmarks.tasks import Benchmark, Task

__all__ = ["Benchmark", "Task"]
