"""Time a function in a process of its own, so that its peak memory is its own too."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def measure(function: Callable[..., Any], *arguments: Any) -> tuple[float, float, Any]:
    """Seconds, peak megabytes (Linux only), and the function's result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_timed, function, *arguments).result()


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[float, float, Any]:
    began = time.perf_counter()
    result = function(*arguments)
    seconds = time.perf_counter() - began
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak) / 1000, result
