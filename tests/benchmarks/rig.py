"""What the benchmarks share: a throwaway daemon, a stopwatch and a report."""

import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from support.daemon import DaemonProcess

# The least that any Python program costs.
PYTHON = [sys.executable, "-IS", "-c", "pass"]


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory(prefix="cairn-", dir="/tmp") as folder:
        yield Path(folder).resolve()


@contextmanager
def running_daemon():
    with scratch() as home, closing(DaemonProcess(home)) as daemon:
        daemon.start(stderr=subprocess.DEVNULL)
        yield daemon


def milliseconds(call, *arguments, **options):
    began = time.perf_counter()
    call(*arguments, **options)
    return (time.perf_counter() - began) * 1000


def percentile(samples, share):
    return sorted(samples)[min(int(len(samples) * share), len(samples) - 1)]


def median(samples):
    return percentile(samples, 0.5)


def cpu_seconds(daemon):
    return cpu_seconds_of(daemon.process.pid)


def cpu_seconds_of(pid):
    """Linux counts these in nanoseconds, where psutil's ticks would hide an idle daemon's use."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def megabytes(pid):
    """Resident memory of a process with all its children."""
    total = 0
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        for each in (process, *process.children(recursive=True)):
            total += each.memory_info().rss
    return total / 1e6


@contextmanager
def memory_samples(pid, seconds=0.1):
    samples, finished = [megabytes(pid)], threading.Event()

    def sample():
        while not finished.wait(seconds):
            samples.append(megabytes(pid))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield samples
    finally:
        finished.set()
        sampler.join()


class Report:
    """Prints each figure as it is measured."""

    def compare(self, what, own, baseline, theirs, unit, target, higher_is_better=False):
        """`target` is how many times better than the baseline Cairn should be."""
        if theirs is None:
            return self.figure(what, own, unit, remark=f"{baseline} was not run")
        ratio = own / theirs if higher_is_better else theirs / own
        verdict = f"{ratio:.2f}x, target {target:.2f}x: {'met' if ratio >= target else 'MISSED'}"
        return self.figure(what, own, unit, remark=f"{baseline} {_number(theirs)}; {verdict}")

    def figure(self, what, value, unit, at_most=None, remark=""):
        if at_most is not None:
            remark = f"target {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
        print(f"{what:<50}{_number(value):>9} {unit:<9}{remark}", flush=True)


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
