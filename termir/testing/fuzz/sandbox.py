"""A process in which a target may crash or hang without harm.

It is a plain subprocess, since the workers of some executors may not start a `multiprocessing`
one. It loads the target once and forks a child to do the work, so a crash costs only a new fork.
The child times itself, so it ends even if it hangs after the campaign has been killed.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import traceback
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Concatenate, ParamSpec, TypeVar

from termir.ir import UnsupportedError
from termir.term import TermirError

from .registry import load_target
from .target import Subject
from .verdict import Verdict

C = TypeVar("C")
T = TypeVar("T")
P = ParamSpec("P")
_START = f"from {__name__} import serve; serve()"


class Sandbox:
    def __init__(self, target: str, timeout: float) -> None:
        self.timeout = timeout
        self.log = TemporaryFile(buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, target, repr(timeout)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )
        weakref.finalize(self, _end, self.process, self.log)

    def examine(self, case: object, passes: Sequence[str]) -> Verdict:
        return self.call(examined, case, passes)

    def call(
        self, function: Callable[Concatenate[Subject[C], P], T], *args: P.args, **named: P.kwargs
    ) -> T | Verdict:
        """The result of a function of the target, or the verdict on how it failed."""
        assert self.process.stdin is not None and self.process.stdout is not None
        try:
            pickle.dump((function, args, named), self.process.stdin)
            self.process.stdin.flush()
            answer: tuple[T | Verdict] | int = pickle.load(self.process.stdout)
        except (EOFError, OSError):
            raise TermirError(f"the target's process has ended:\n{self._output()}") from None
        output = self._output()
        if isinstance(answer, tuple):
            return answer[0]
        if "Timeout (" in output:
            kind, reason = "hang", f"it did not end within {self.timeout:g} s"
        else:
            cause = signal.strsignal(-answer) if answer < 0 else f"exit status {answer}"
            kind, reason = "crash", f"the process died: {cause}"
        return Verdict(kind, reason, f"{reason}\n{args[0]}\n{output}")

    def _output(self) -> str:
        """The end of what has been printed since the last call."""
        self.log.seek(max(self.log.seek(0, os.SEEK_END) - 20_000, 0))
        text = self.log.read().decode(errors="replace")
        self.log.truncate(self.log.seek(0))  # the process writes at this same position
        return text


def _end(process: subprocess.Popen[bytes], log: IO[bytes]) -> None:
    process.kill()
    process.wait()
    for stream in filter(None, (process.stdin, process.stdout, log)):
        with suppress(OSError):
            stream.close()


def serve() -> None:
    """Answer each call on standard input with its result, or with the status of a child's death."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    target = load_target(sys.argv[1])
    target.start()
    with suppress(EOFError, BrokenPipeError):
        while child := os.fork():
            pickle.dump(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), answers)
            answers.flush()
        while True:
            function, args, named = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(float(sys.argv[2]), exit=True)
            try:
                result = function(target, *args, **named)
            except Exception as error:
                result = _failure(error, args[0])
            faulthandler.cancel_dump_traceback_later()
            pickle.dump((result,), answers)
            answers.flush()


def examined(target: Subject[C], case: C, passes: Sequence[str]) -> Verdict:
    try:
        return target.examine(case, passes)
    except Exception as error:
        return _failure(error, case)


def _failure(error: Exception, case: object) -> Verdict:
    if isinstance(error, UnsupportedError):
        return Verdict("declined", str(error))
    reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
    return Verdict("raises", reason, f"{reason}\n{case}\n{traceback.format_exc()}")
