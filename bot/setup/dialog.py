"""Questions at a terminal, each asked until its answer will do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import typer

from ...comms.posting import CallFailed
from ..paths import UserError
from ..terminal import say
from .slack import for_a_person

T = TypeVar("T")


@dataclass(frozen=True)
class Dialog:
    guided: bool  # If not, nothing is asked, and an answer that will not do is an error.

    def ask(
        self,
        question: str,
        accept: Callable[[str], T],
        *,
        given: str | None = None,
        default: str = "",
        lead: str = "",
        secret: bool = False,
    ) -> T:
        """What was `given` by a flag is tried first. `lead` explains the question, once."""
        answer = default if given is None and not self.guided else given
        while True:
            if answer is None:
                if lead:
                    say(f"\n{lead}")
                answer, lead = self.read(question, default, secret=secret), ""
            try:
                return accept(answer.strip())
            except (UserError, CallFailed) as error:
                problem = for_a_person(error)
                if not self.guided:
                    raise problem from None
                say((str(problem), "red"))
                answer = None

    def agrees(self, question: str, *, default: bool = False) -> bool:
        """With nobody to ask, the answer is no."""
        return self.guided and typer.confirm(question, default=default)

    def read(self, question: str, default: str, *, secret: bool) -> str:
        return str(typer.prompt(question, default, hide_input=secret, show_default=bool(default)))
