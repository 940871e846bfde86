"""Reading text, and writing files so that nothing is lost or left half done."""

from __future__ import annotations

import os
import shutil
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from types import FrameType

from termir.term import ParseError, Span, TermirError

_TERMINATIONS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise TermirError(f"cannot read {os.fspath(path)}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        span = Span(os.fspath(path), before.count(b"\n") + 1, len(before.rpartition(b"\n")[2]) + 1)
        raise ParseError("the file is not UTF-8 text; save it as UTF-8", span) from None


@contextmanager
def _writing(path: str | os.PathLike[str]) -> Iterator[None]:
    """A signal that would end the process lets the block finish first, and so clean up."""
    received: list[int] = []

    def defer(number: int, frame: FrameType | None) -> None:
        received.append(number)

    handled = _TERMINATIONS if threading.current_thread() is threading.main_thread() else []
    fatal = [number for number in handled if signal.getsignal(number) is signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, defer)
        yield
    except OSError as error:
        raise TermirError(f"cannot write {os.fspath(path)}: {error.strerror}") from None
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends well."""
    with _writing(path):
        target = Path(path).resolve()
        if target.exists() and not target.is_file():
            raise TermirError(f"cannot write {os.fspath(path)}: it is not a regular file")
        with TemporaryDirectory(prefix=".termir-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


@contextmanager
def adding(path: Path, chunks: Sequence[bytes]) -> Iterator[Path]:
    """Give a file with this content, and replace none: `a.data`, or else `a.1.data`, and so on.

    One that has the content already will do. A new one is removed if the block fails.
    """
    with _writing(path):
        for number in count():
            place = path.with_suffix(f".{number}{path.suffix}") if number else path
            if not os.path.lexists(place):
                break
            if place.is_dir():
                raise TermirError(f"cannot write {place}: it is not a regular file")
            if _holds(place, chunks):
                yield place
                return
        file = place.open("xb")
        try:
            with file:
                file.writelines(chunks)
            yield place
        except BaseException:
            place.unlink()
            raise


def _holds(path: Path, chunks: Sequence[bytes]) -> bool:
    """A link does not count, since runtimes refuse to follow one."""
    status = path.lstat()
    if path.is_symlink() or status.st_nlink > 1 or status.st_size != sum(map(len, chunks)):
        return False
    with path.open("rb") as file:
        return all(file.read(len(chunk)) == chunk for chunk in chunks)
