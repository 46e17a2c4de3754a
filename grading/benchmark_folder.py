"""A public import path. The code is in `fullpass_formats.benchmarks.benchmark_folder`."""

from fullpass_formats.benchmarks.benchmark_folder import read_benchmark, read_task

__all__ = ["read_benchmark", "read_task"]
