import io
from threading import Event

from termir.cli import progress


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.ticked = Event()

    def isatty(self):
        return True

    def flush(self):
        self.ticked.set()


def test_a_terminal_shows_what_is_awaited_and_is_then_clean(monkeypatch):
    monkeypatch.setattr(progress, "DELAY", 0.001)
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    slow = (terminal.ticked.wait(60) for _ in range(1))
    assert list(progress.awaited(slow, ["testing a"])) == [True]
    assert "s: testing a (1 of 1)" in terminal.getvalue()
    assert terminal.getvalue().endswith("\r\x1b[K")
