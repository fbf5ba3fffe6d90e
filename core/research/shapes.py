"""What the typed replies of all steps share."""

from typing import Any

from pydantic import BaseModel, ConfigDict


def _without_titles(schema: dict[str, Any]) -> None:
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)


class Reply(BaseModel):
    # The schema is part of every prompt, and its titles only repeat the names of its fields.
    model_config = ConfigDict(json_schema_extra=_without_titles)
