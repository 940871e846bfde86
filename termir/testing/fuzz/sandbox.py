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
from collections.abc import Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, TypeVar

from termir.ir import UnsupportedError
from termir.term import TermirError

from .registry import load_target
from .target import Subject, Verdict

C = TypeVar("C")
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
        assert self.process.stdin is not None and self.process.stdout is not None
        try:
            pickle.dump((case, passes), self.process.stdin)
            self.process.stdin.flush()
            answer: Verdict | int = pickle.load(self.process.stdout)
        except (EOFError, OSError):
            raise TermirError(f"the target's process has ended:\n{self._output()}") from None
        output = self._output()
        if isinstance(answer, Verdict):
            return answer
        if "Timeout (" in output:
            kind, reason = "hang", f"it did not end within {self.timeout:g} s"
        else:
            cause = signal.strsignal(-answer) if answer < 0 else f"exit status {answer}"
            kind, reason = "crash", f"the process died: {cause}"
        return Verdict(kind, reason, f"{reason}\n{case}\n{output}")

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
    """Answer each case on standard input with a verdict, or with the status of a child's death."""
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
            case, passes = pickle.load(sys.stdin.buffer)
            faulthandler.dump_traceback_later(float(sys.argv[2]), exit=True)
            verdict = _examined(target, case, passes)
            faulthandler.cancel_dump_traceback_later()
            pickle.dump(verdict, answers)
            answers.flush()


def _examined(target: Subject[C], case: C, passes: Sequence[str]) -> Verdict:
    try:
        return target.examine(case, passes)
    except UnsupportedError as error:
        return Verdict("declined", str(error))
    except Exception as error:
        reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
        return Verdict("raises", reason, f"{reason}\n{case}\n{traceback.format_exc()}")
