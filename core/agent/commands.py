"""The one step of a plan that can also be typed, so that a result can be sent on with no model."""

from core.base.chat.commands import Command, Parameter

MAIL = Command(
    name="mail",
    help="Mail the thread's latest answer, an artifact or your own words, once that is approved.",
    parameters=(
        Parameter(
            name="what",
            help="that to ADDRESS, artifact 3 to ADDRESS, or ADDRESS saying TEXT.",
            kind="text",
            required=True,
            looks_like=r"\w@\w",
        ),
    ),
    examples=("mail that to bo@example.org", "mail artifact 3 to bo@example.org as Markdown"),
)
