"""A process in which a target may crash or hang without harm.

It is a plain subprocess, since the workers of some executors may not start a `multiprocessing`
one. It times itself, so it ends even if it hangs after whoever started it has been killed.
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
from typing import Any

from termir.ir import UnsupportedError
from termir.term import TermirError

from ..case import Case
from .registry import load_target
from .target import Verdict

_START = f"from {__name__} import serve; serve()"


class Sandbox:
    def __init__(self, target: str, timeout: float) -> None:
        self.target, self.timeout = target, timeout
        self.process: Any = None

    def examine(self, case: Case, passes: Sequence[str]) -> Verdict:
        if self.process is None:
            self._start()
        self.log.seek(0)
        self.log.truncate()
        try:
            return self._ask((case, passes))  # type: ignore[no-any-return]
        except (EOFError, OSError, pickle.UnpicklingError):
            return self._death(case)

    def _start(self) -> None:
        self.log = TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
        )
        self.close = weakref.finalize(self, _end, self.process, self.log)
        try:
            self._ask((self.target, self.timeout))
        except (EOFError, OSError):
            raise TermirError(
                f"the target {self.target} did not start:\n{self._last_words()}"
            ) from None

    def _ask(self, question: Any) -> Any:
        pickle.dump(question, self.process.stdin)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)

    def _last_words(self) -> str:
        self.process.wait()
        self.log.seek(0)
        text = self.log.read().decode(errors="replace")
        self.close()
        self.process = None
        return text[-20_000:]

    def _death(self, case: Case) -> Verdict:
        status, log = self.process.wait(), self._last_words()
        if "Timeout (" in log:
            kind, reason = "hang", f"it did not end within {self.timeout:g} s"
        else:
            cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
            kind, reason = "crash", f"the process died: {cause}"
        return Verdict(kind, reason, f"{reason}\n{case}\n{log}")


def _end(process: Any, log: Any) -> None:
    process.kill()
    process.wait()
    for stream in (process.stdin, process.stdout, log):
        with suppress(OSError):
            stream.close()


def serve() -> None:
    """Answer each case on standard input with a verdict. What the target prints goes to the log."""
    questions, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    faulthandler.enable()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    name, timeout = pickle.load(questions)
    target = load_target(name)
    target.start()
    answer = None
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(answer, answers)
            answers.flush()
            case, passes = pickle.load(questions)
            faulthandler.dump_traceback_later(timeout, exit=True)
            try:
                answer = target.examine(case, passes)
            except UnsupportedError as error:
                answer = Verdict("declined", str(error))
            except Exception as error:
                reason = f"{type(error).__name__}: {error}".strip().partition("\n")[0]
                answer = Verdict("raises", reason, f"{case}\n{traceback.format_exc()}")
            faulthandler.cancel_dump_traceback_later()
