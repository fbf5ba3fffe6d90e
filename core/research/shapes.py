"""What the typed replies of all steps share."""

from typing import Any

from pydantic import BaseModel, ConfigDict


def _lean(schema: dict[str, Any]) -> None:
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)
        part.pop("default", None)


class Reply(BaseModel):
    # The schema is part of every prompt, and its titles and defaults tell a model nothing.
    model_config = ConfigDict(json_schema_extra=_lean)
