"""The template's figures, read from the code: {module.NAME}, or {module.NAME MB} in that unit."""

import pkgutil
import re
from datetime import timedelta
from functools import reduce
from types import SimpleNamespace

from adapters.files import parser
from adapters.mcp.server import OFFERS
from adapters.tools import sandbox
from adapters.tools.mcp_servers import McpServers
from bot.settings import Settings
from core.base.chat.commands import Parameter
from core.base.tools.tool import ToolSpec
from core.features.actions.builtin import local, messages, web

_FIGURE = re.compile(r"\{([\w.]+)(?: (\w+))?\}")
_UNITS = {
    "kB": 10**3,
    "MB": 10**6,
    "MiB": 2**20,
    "minutes": timedelta(minutes=1),
    "days": timedelta(days=1),
}
USUAL = Parameter(name="", help="")


def _bounds(spec):
    return SimpleNamespace(
        **{
            name: each.get("maxItems") or each.get("maxLength") or each.get("maximum")
            for name, each in spec.input_schema["properties"].items()
        }
    )


def _specs(*modules):
    values = (value for module in modules for value in vars(module).values())
    return [each for each in values if isinstance(each, ToolSpec)]


# What is no constant of a module.
_NAMED = {
    **{name: field.default for name, field in Settings.model_fields.items()},
    **{s.name: _bounds(s) for s in (*OFFERS, *_specs(local, messages, web))},
    "parser": parser.Limits(),
    "sandbox": sandbox.SandboxLimits(),
    "servers": McpServers(None),
    "usual": USUAL,
}


def with_figures(text):
    return _FIGURE.sub(_figure, text)


def _figure(written):
    name, unit = written.groups()
    first, *rest = name.split(".")
    value = reduce(getattr, rest, _NAMED[first]) if first in _NAMED else pkgutil.resolve_name(name)
    return f"{value / _UNITS[unit]:,.10g} {unit}" if unit else f"{value:,.10g}"
