"""The host's cores and memory."""

__lazy_modules__ = ["psutil"]

import os
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import jax
import psutil

MODEST = 2**28
"""Bytes that any machine has."""


def cores() -> int:
    return os.process_cpu_count() or 1


class _Pool(ThreadPoolExecutor):
    def submit(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        # A new thread does not inherit the precision.
        return super().submit(jax.enable_x64(jax.config.jax_enable_x64)(function), *arguments, **options)


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that Ctrl-C leaves at once. What is running cannot be stopped, and ends in the background."""
    pool = _Pool(count)
    try:
        yield pool
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def require_memory(parts: Mapping[str, float], device: Any = None) -> None:
    """Refuse a job whose largest arrays alone, in bytes, exceed all memory: that of `device`, or else the host's."""
    if (need := sum(parts.values())) < MODEST:
        return
    on_host = device is None or device.platform == "cpu"
    limit = psutil.virtual_memory().total if on_host else device.memory_stats()["bytes_limit"]
    if need > limit:
        listed = ", ".join(f"{size / 1e9:,.1f} GB for {name}" for name, size in parts.items() if size > need / 20)
        place = "this machine" if on_host else device.device_kind
        raise MemoryError(f"this needs at least {need / 1e9:,.1f} GB, and {place} has {limit / 1e9:,.1f} GB: {listed}")
