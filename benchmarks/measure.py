"""Timing and reporting, shared by the benchmarks."""

import time


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def side_by_side(*sides, rounds=3):
    """The least CPU time of each callable. They take turns, so that a noisy spell hits them alike."""
    times = [[cpu_seconds(side) for side in sides] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def report(what, value, unit="", *, at_least=None, at_most=None, detail=""):
    """Print a figure beside its bar, if it has one."""
    verdict = ""
    if at_least is not None:
        verdict = f"{'met' if value >= at_least else 'MISSED'}: at least {at_least:g}"
    if at_most is not None:
        verdict = f"{'met' if value <= at_most else 'MISSED'}: at most {at_most:g}"
    figure = f"{value:,.4g}" if abs(value) < 1000 else f"{value:,.0f}"
    print(f"{what:<64} {figure:>9} {unit:<4} {verdict:<22} {detail}".rstrip(), flush=True)
