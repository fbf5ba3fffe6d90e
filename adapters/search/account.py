"""The operator's account with a paid provider, and what the provider's refusals mean for it."""

from dataclasses import dataclass, field

from adapters.search.results import search_failed
from adapters.web.fields import Record, record_of, text_of
from adapters.web.replies import Fetched
from core.errors import MASK, Problem
from core.text.plain import shorten

_NO_CREDIT = (402, 432, 433)  # The last two are Tavily's. SerpAPI sends a 429 and says so in words.


@dataclass(frozen=True, slots=True)
class Account:
    provider: str
    setting: str
    key: str = field(repr=False)

    def answer_in(self, reply: Fetched) -> Record:
        """The reply's JSON. Raises the Problem that a status other than 2xx stands for."""
        answer = record_of(reply.json())
        if reply.status == 401:
            raise search_failed(
                f"{self.provider} does not accept the key.", f"Check {self.setting}."
            )
        if reply.status in _NO_CREDIT or (reply.status == 429 and "run out" in self._error(answer)):
            cause = f"The {self.provider} account has no credits left."
            raise search_failed(cause, "Check its plan and its spending limit.")
        if 400 <= reply.status < 500 and reply.status != 429:
            raise self.failure(answer, f"HTTP {reply.status}")
        reply.require_success(self.provider)
        return answer

    def failure(self, answer: Record, otherwise: str = "it sent no results") -> Problem:
        """In the provider's own words, where it has any."""
        cause = f"{self.provider} could not search: {self._error(answer) or otherwise}."
        return search_failed(cause, "Check the query and the account, or try again later.")

    def _error(self, answer: Record) -> str:
        said = text_of(answer, "error") or text_of(record_of(answer.get("detail")), "error")
        return shorten(said.replace(self.key, MASK), 200).rstrip(".")
