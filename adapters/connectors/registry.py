"""Which connector an address belongs to."""

from typing import Protocol

from core.base.outside.connectors import Connector


class Service(Protocol):
    @property
    def kind(self) -> str: ...

    def connect(self, written: str, *, credentials: bool) -> Connector | None:
        """None for an address that is not its own."""


class Registry:
    def __init__(self, *services: Service | None) -> None:
        """The first that knows an address gets it, so the web comes last."""
        self._services = [service for service in services if service]

    def connect(self, written: str, *, credentials: bool, kind: str = "") -> Connector | None:
        found = (
            service.connect(written.strip(), credentials=credentials)
            for service in self._services
            if kind in ("", service.kind)
        )
        return next(filter(None, found), None)

    def link_of(self, written: str) -> str | None:
        connector = self.connect(written, credentials=True)
        return connector.address if connector else None
