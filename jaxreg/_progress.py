__lazy_modules__ = ["tqdm"]

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import tqdm

QUIET_SECONDS = 2


@contextmanager
def progress_bar(
    wanted: bool | None, total: int, unit: str, began: float | None = None
) -> Iterator[Callable[[int], None]]:
    """A function to tell how much is done. Unless `wanted` says otherwise, only a long call shows a bar."""
    bar, due = None, (began or time.monotonic()) + QUIET_SECONDS

    def show(done: int) -> None:
        nonlocal bar
        if bar is not None:
            bar.update(done - bar.n)
        elif wanted or (wanted is None and done < total and time.monotonic() > due):
            bar = stack.enter_context(tqdm.tqdm(total=total, initial=done, unit=f" {unit}", leave=False))

    with ExitStack() as stack:
        yield show
