"""The peak memory of a measured process, and its target."""

from perf.report import Result

MB = 10**6
# An expression for the measured process's code, in bytes. It reads /proc, since getrusage would
# start from the peak of the benchmark that started that process.
PEAK = 'int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024'


def memory_result(work: str, peak: int) -> Result:
    return Result(f"{work}: memory", f"{peak / MB:.0f} MB", "300 MB", peak / MB / 300, at_most=1)
