"""Reading text, and replacing a file whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from termir.term import ParseError, Span, TermirError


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
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a path to write to, which takes the place of `path` if the block ends well."""
    target = Path(path).resolve()
    try:
        if target.exists() and not target.is_file():
            raise TermirError(f"cannot write {os.fspath(path)}: it is not a regular file")
        with TemporaryDirectory(prefix=".termir-", dir=target.parent) as folder:
            draft = Path(folder, target.name)
            yield draft
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise TermirError(f"cannot write {os.fspath(path)}: {error.strerror}") from None


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
