"""How a model's reply names the sentences that it picked."""

from typing import Annotated

from pydantic import Field

MOST_PICKED = 4

# A server that follows the schema keeps a small model from writing -1, or counting on for ever.
# The limits are not validated: a number too many is no reason to ask again.
Picked = Annotated[
    list[int],
    Field(json_schema_extra={"items": {"type": "integer", "minimum": 1}, "maxItems": MOST_PICKED}),
]
