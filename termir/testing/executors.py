"""Where long work runs: in local processes, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from termir.term import TermirError

T = TypeVar("T")
_INHERITED: list[Callable[[], Any]] = []
"""In a forked worker, its parent's tasks."""


@contextmanager
def cluster(address: str | None) -> Iterator[tuple[Executor | None, int | None]]:
    """The executor of the Dask scheduler at an address, if any, and how many threads it has."""
    if address is None:
        yield None, None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=10, set_as_default=False)
    except ImportError:
        raise TermirError("--dask needs the extra termir[dask]") from None
    except (OSError, ValueError) as error:
        raise TermirError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        yield client.get_executor(pure=False), sum(client.nthreads().values())


def local_processes(workers: int) -> Executor:
    return ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _end_with_parent)


def forked(tasks: Sequence[Callable[[], T]], jobs: int | None = None) -> Iterator[T]:
    """The results of the tasks in order, from `jobs` processes, by default one a core.

    A task that holds a rule cannot be pickled, so workers inherit the tasks through `fork`. That is
    safe only on Linux; elsewhere the tasks run in turn.
    """
    jobs = min(jobs or os.cpu_count() or 1, len(tasks))
    if jobs < 2 or sys.platform != "linux":
        yield from (task() for task in tasks)
        return
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _inherit, (tasks,)) as pool:
        try:
            yield from pool.map(_run_inherited, range(len(tasks)))
        except BrokenExecutor:
            raise TermirError("a worker process died; with -j 1 the cause may show") from None
        finally:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()


def _inherit(tasks: Sequence[Callable[[], object]]) -> None:
    """Ctrl-C is left to the parent: inside a library's bindings it can be lost."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _INHERITED[:] = tasks
    _end_with_parent()


def _run_inherited(number: int) -> Any:
    return _INHERITED[number]()


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever after a campaign is killed."""
    parent = multiprocessing.parent_process()

    def follow() -> None:
        if parent is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
