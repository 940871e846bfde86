"""What can be wrong with a tensor program."""

from termir.term import TermirError


class CheckError(TermirError):
    """A program is ill formed or ill typed."""


class TypeCheckError(CheckError):
    """Types provably conflict."""


class UnsupportedError(TermirError):
    """A valid program holds something that a pass or a format cannot handle."""

    blames_input = True
