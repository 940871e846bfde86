"""Timing, and running work in a process of its own."""

import gc
import multiprocessing
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any, NamedTuple

REPEATS, ENOUGH_SECONDS = 9, 2.0


class Disagreement(Exception):
    """termir and a peer did not do the same work, so their times say nothing."""


def agree(holds, what):
    if not holds:
        raise Disagreement(f"the results differ: {what}")


def installed(module):
    return find_spec(module) is not None


class Job(NamedTuple):
    """`work(prepare())`, of which only `work` is timed."""

    work: Callable[[Any], Any]
    prepare: Callable[[], Any] = lambda: None
    digest: Callable[[Any], Any] = lambda result: None
    """What is kept of a result. A term that lived on would spare the next run its interning."""


class Timed(NamedTuple):
    seconds: float
    digest: Any


def race(*jobs, repeats=REPEATS):
    """The least CPU time of each job. They take turns, so that all meet the same load."""
    times, digests, spent = [[] for _ in jobs], [None] * len(jobs), [0.0] * len(jobs)
    for turn in range(repeats):
        for number, job in enumerate(jobs):
            if spent[number] < ENOUGH_SECONDS:
                before = time.process_time()
                subject = job.prepare()
                gc.collect()
                start = time.process_time()
                result = job.work(subject)
                end = time.process_time()
                times[number].append(max(end - start, 1e-9))
                spent[number] += end - before
                if not turn:
                    digests[number] = job.digest(result)
                del subject, result
    return [Timed(min(seconds), digest) for seconds, digest in zip(times, digests)]


def _answer(pipe, function, arguments):
    try:
        pipe.send(function(*arguments))
    except Exception as error:
        pipe.send(ChildProcessError(f"{type(error).__name__}: {error}"))


def apart(function, *arguments, limit=None):
    """`function(*arguments)` in a fork of this process, which may crash or run out of time."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(theirs, function, arguments))
    child.start()
    theirs.close()
    try:
        if not ours.poll(limit):
            raise TimeoutError(f"over {limit} s")
        answer = ours.recv()
    except EOFError:
        raise ChildProcessError("crashed") from None
    finally:
        child.kill()
        child.join()
    if isinstance(answer, ChildProcessError):
        raise answer
    return answer
