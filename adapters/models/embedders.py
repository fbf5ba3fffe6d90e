"""Choosing the embedder. numpy and the ONNX runtime are imported on first use."""

from adapters.models.local import DEFAULT_MODEL, LocalEmbedder
from adapters.models.remote import RemoteEmbedder
from core.errors import Problem


def embedder(
    model: str | None, url: str | None, key: str | None
) -> LocalEmbedder | RemoteEmbedder | None:
    """An address or a key means a server. Otherwise the model is a hub name or a folder."""
    model = (model or "").strip()
    if model.lower() == "off":
        return None
    if not (url or key):
        return LocalEmbedder(model or DEFAULT_MODEL)
    if not model:
        raise Problem(
            "bad_setting",
            "An embedding server is set, but no model.",
            "Set INSIGHTGAP_EMBEDDING_MODEL to one that the server offers.",
        )
    return RemoteEmbedder(model, url, key)
