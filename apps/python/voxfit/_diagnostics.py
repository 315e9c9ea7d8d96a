"""Warnings, with the codes that a script can test for."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Diagnostic:
    """A warning. Its code stays the same in every release, and its text may be reworded."""

    code: str
    text: str


class ResultWarning(UserWarning):
    """What the command line would print as a warning."""

    code: str = "uncoded"


# By default Python would show only the first specimen's, in a loop over many.
warnings.simplefilter("always", ResultWarning, append=True)


class Diagnosed:
    """The outcome of work that may have warnings."""

    def __init__(self, codes_and_texts: Iterable[tuple[str, str]]) -> None:
        self.diagnostics: list[Diagnostic] = [Diagnostic(*pair) for pair in codes_and_texts]
        self.warnings: list[str] = [own.text for own in self.diagnostics]

    def has(self, code: str) -> bool:
        """Whether any warning has this code."""
        return any(own.code == code for own in self.diagnostics)


def warn_of(diagnostics: Iterable[Diagnostic], stacklevel: int) -> None:
    for diagnostic in diagnostics:
        warning = ResultWarning(diagnostic.text)
        warning.code = diagnostic.code
        warnings.warn(warning, stacklevel=stacklevel + 1)
