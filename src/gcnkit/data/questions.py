"""The one rule for doubt: where the data can't settle a question, the user does.

A reader calls `ask`, and goes on with the likelier reading so that further questions are found
too. Nothing is computed from that reading: `asking_together` refuses once it has them all.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from gcnkit.errors import InputError

_open_questions: ContextVar[list[str] | None] = ContextVar("open_questions", default=None)


def ask(cause: str, remedy: str) -> None:
    """``cause`` names the place and the doubt, and ``remedy`` the flag for each answer.

    Unless questions are being collected, this is an error at once.
    """
    question = f"{cause}\n{remedy}"
    questions = _open_questions.get()
    if questions is None:
        raise InputError(question)
    if question not in questions:
        questions.append(question)


@contextmanager
def collecting_questions() -> Iterator[list[str]]:
    """Yields the list to which the questions within are added. None of them is an error."""
    questions: list[str] = []
    token = _open_questions.set(questions)
    try:
        yield questions
    finally:
        _open_questions.reset(token)


@contextmanager
def refusing_doubt() -> Iterator[None]:
    """Within this, a question is an error at once, for a caller that can do without the answer."""
    token = _open_questions.set(None)
    try:
        yield
    finally:
        _open_questions.reset(token)


@contextmanager
def asking_together() -> Iterator[None]:
    """Make one error of all the questions within, unless a caller is collecting them."""
    if _open_questions.get() is not None:
        yield
        return
    with collecting_questions() as questions:
        try:
            yield
        except InputError as error:
            if not questions:
                raise
            questions.append(str(error))  # It may only follow from a wrong reading, so it is last.
    if questions:
        raise InputError("\n\n".join(questions))
