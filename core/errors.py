"""The one kind of failure that is shown to people."""


class Problem(Exception):
    """Something went wrong for a reason that a person can act on.

    `code` is a stable word for scripts. `cause` and `remedy` are whole sentences, free of secrets.
    """

    def __init__(self, code: str, cause: str, remedy: str) -> None:
        super().__init__(code, cause, remedy)
        self.code = code
        self.cause = cause
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.cause} {self.remedy}"


class Uncertain(Problem):
    """An action that writes outside may or may not have happened."""


class Throttled(Problem):
    """An outside service wants no further request for `retry_after_seconds`."""

    def __init__(self, cause: str, retry_after_seconds: float) -> None:
        super().__init__("rate_limited", cause, "Try again later.")
        self.retry_after_seconds = retry_after_seconds
