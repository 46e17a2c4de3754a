"""How often the regression gate fails a simulated agent: `python -m perf.false_alarms`."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from leaderboard.statistics.drops import drops

# Tasks, and repeats on each side.
SIZES = ((10, 1), (10, 3), (50, 1), (50, 3), (100, 5))
CRITERIA = 4

# The chance that an attempt finishes, by side, task and repeat.
Noise = Callable[[Generator, int, int], NDArray[np.float64]]


def coin_flips(random: Generator, tasks: int, repeats: int) -> NDArray[np.float64]:
    return np.full((2, tasks, repeats), 0.5)


def easy_and_hard(random: Generator, tasks: int, repeats: int) -> NDArray[np.float64]:
    return np.broadcast_to(random.beta(0.5, 0.5, (tasks, 1)), (2, tasks, repeats))


def a_fifth_flaky(random: Generator, tasks: int, repeats: int) -> NDArray[np.float64]:
    chances = random.choice([0, 0.5, 1], (tasks, 1), p=[0.3, 0.2, 0.5])
    return np.broadcast_to(chances, (2, tasks, repeats))


def bad_hours(random: Generator, tasks: int, repeats: int) -> NDArray[np.float64]:
    """A run loses up to 30% of its chances, and so does the other side's run of the same hour."""
    return easy_and_hard(random, tasks, repeats) * random.uniform(0.7, 1, repeats)


def bad_hours_apart(random: Generator, tasks: int, repeats: int) -> NDArray[np.float64]:
    """Each run has an hour of its own. The sides then do differ, and the gate promises nothing."""
    return easy_and_hard(random, tasks, repeats) * random.uniform(0.7, 1, (2, 1, repeats))


NOISES: tuple[Noise, ...] = (coin_flips, easy_and_hard, a_fifth_flaky, bad_hours)


def failure_rate(noise: Noise, tasks: int, repeats: int, trials: int, broken: float = 0) -> float:
    """The new side never finishes a `broken` share of the tasks. Both metrics are gated."""
    random, failures = np.random.default_rng([tasks, repeats]), 0
    for _ in range(trials):
        chances = noise(random, tasks, repeats).copy()
        chances[1, : round(broken * tasks)] = 0
        finished = random.random(chances.shape) < chances
        met = np.where(finished, 1, random.integers(0, CRITERIA, chances.shape) / CRITERIA)
        metrics = (list(zip(*shares.tolist(), strict=True)) for shares in (finished, met))
        failures += any(drop.is_measurable for drop in drops(*metrics))
    return failures / trials


def main(trials: int = 2000) -> None:
    columns = [(noise, 0.0) for noise in (*NOISES, bad_hours_apart)]
    columns += [(easy_and_hard, 0.2), (easy_and_hard, 0.5)]
    print("tasks x repeats", *(f"{n.__name__} {broken:.0%}" for n, broken in columns), sep=" | ")
    for size in SIZES:
        rates = (failure_rate(noise, *size, trials, broken) for noise, broken in columns)
        print("{} x {}".format(*size), *(f"{rate:.1%}" for rate in rates), sep=" | ")


if __name__ == "__main__":
    main()
