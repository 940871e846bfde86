"""Where long work runs: in local processes, or on a Dask cluster."""

from __future__ import annotations

import multiprocessing
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager

from termir.term import TermirError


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


def _end_with_parent() -> None:
    """A pool's workers would otherwise wait for ever after a campaign is killed."""
    parent = multiprocessing.parent_process()

    def follow() -> None:
        if parent is not None:
            parent.join()
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
