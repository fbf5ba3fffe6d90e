"""Settings, from the environment and from .env."""

import codecs
import io
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import unquote

from dotenv import dotenv_values
from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.errors import Problem, keep_secret, secrets_in_address

_CHECKOUT = Path(__file__).resolve().parent.parent
_MAX_FILE_BYTES = 1_000_000


def _listed(value: str) -> list[str]:
    return [item.strip() for item in value.split(",") if item.strip()]


def _host_and_port(value: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:\[?(.*?)\]?:)?(\d{1,5})", value)
    if not match or int(match[2]) > 65535:
        raise ValueError("it must be HOST:PORT")
    return match[1] or "127.0.0.1", int(match[2])


def _prices(value: str) -> dict[str, tuple[float, float]]:
    amount = r"\s*\$?(\d*\.?\d+)\s*"
    matches = [re.fullmatch(f"(.+?)\\s*={amount}/{amount}", item) for item in _listed(value)]
    if not all(matches):
        raise ValueError("it must be MODEL=IN/OUT, in dollars for a million tokens, with commas")
    return {match[1]: (float(match[2]), float(match[3])) for match in matches if match}


def _days_kept(days: int) -> int:
    if days and not 31 <= days <= 36_500:  # Last month's buttons must find what they act on.
        raise ValueError("it must be from 31 to 36500 days, or 0 to switch retention off")
    return days


Listed = Annotated[tuple[str, ...], BeforeValidator(_listed)]


class Settings(BaseModel):
    """Each field is the variable of the same name in capitals. The reference is docs/settings.md."""

    model_config = ConfigDict(alias_generator=str.upper, frozen=True, protected_namespaces=())

    insightgap_home: Path = Field(default_factory=lambda: user_data_path("insightgap"))
    database_url: str | None = None
    insightgap_retention_days: Annotated[int, AfterValidator(_days_kept)] = 90

    openai_base_url: str | None = None
    openai_api_key: str | None = None
    insightgap_model: str | None = None
    insightgap_model_fast: str | None = None
    insightgap_model_strategic: str | None = None
    insightgap_model_vision: str | None = None
    insightgap_model_timeout_seconds: float = Field(default=60, gt=0, le=3600)
    insightgap_daily_tokens_per_person: int = Field(default=500_000, ge=0)
    insightgap_daily_tokens_per_workspace: int = Field(default=5_000_000, ge=0)
    insightgap_digest_percent: int = Field(default=20, ge=0, le=100)
    insightgap_run_tokens: int = Field(default=300_000, ge=0)
    insightgap_run_minutes: float = Field(default=15, gt=0, le=1440)
    insightgap_model_prices: Annotated[
        dict[str, tuple[float, float]], BeforeValidator(_prices)
    ] = {}
    insightgap_embedding_model: str | None = None
    insightgap_embedding_url: str | None = None
    insightgap_embedding_key: str | None = None

    searxng_url: str | None = None
    tavily_api_key: str | None = None
    serpapi_api_key: str | None = None
    firecrawl_api_key: str | None = None
    exa_api_key: str | None = None
    github_token: str | None = None
    insightgap_allow_hosts: Listed = ()

    smtp_url: str | None = None
    email_from: str | None = None
    insightgap_mcp_config: Path | None = None

    slack_bot_token: str | None = None
    slack_app_token: str | None = None
    slack_signing_secret: str | None = None
    slack_api_url: str | None = None
    discord_token: str | None = None
    discord_api_url: str | None = None
    discord_gateway_url: str | None = None
    insightgap_discord_dms: bool = False
    insightgap_discord_message_content: bool = False

    insightgap_listen: Annotated[tuple[str, int], BeforeValidator(_host_and_port)] = (
        "127.0.0.1",
        8080,
    )
    insightgap_log_format: Annotated[Literal["plain", "json"], BeforeValidator(str.lower)] = "plain"
    insightgap_workspaces: Listed = ()
    insightgap_admins: Listed = ()
    insightgap_requests_per_minute: int = Field(default=30, ge=1)

    @property
    def model_names(self) -> dict[str, str | None]:
        return {
            "fast": self.insightgap_model_fast,
            "default": self.insightgap_model,
            "strategic": self.insightgap_model_strategic,
            "vision": self.insightgap_model_vision,
        }

    @property
    def secrets(self) -> list[str]:
        """The values that must never be shown."""
        given = {name: value for name, value in vars(self).items() if isinstance(value, str)}
        keys = [
            value for name, value in given.items() if name.endswith(("_key", "_token", "_secret"))
        ]
        passwords = re.findall(r"://[^:/\s]*:(.+)@", "\n".join(given.values()))
        # Postgres also takes its address as "host=... password=...".
        spelled_out = re.findall(r"(?:^|\s)password *= *(?:'(.*?)'|(\S+))", self.database_url or "")
        return [
            *(*keys, *passwords, *map(unquote, passwords), *map("".join, spelled_out)),
            *(secret for value in given.values() for secret in secrets_in_address(value)),
        ]

    @property
    def home(self) -> Path:
        return self.insightgap_home.expanduser()

    @property
    def cache(self) -> Path:
        return user_cache_path("insightgap")


def settings_from(values: Mapping[str, str | None]) -> Settings:
    """An empty value means the default. From here on, the secrets among them are masked."""
    given = {name: value.strip() for name, value in values.items() if value and value.strip()}
    try:
        settings = Settings.model_validate(given)
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        why = fault["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        cause = f"The setting {fault['loc'][0]} is not valid: {why}."
        raise Problem("bad_setting", cause, "Correct it in the environment or in .env.") from None
    keep_secret([*settings.secrets, given.get("PGPASSWORD", "")])
    return settings


def load_settings() -> Settings:
    """The environment wins over the checkout's .env, and that over the one in INSIGHTGAP_HOME."""
    # In an installed wheel the folder above this package is site-packages, not a checkout.
    checkout = _read(_CHECKOUT / ".env") if (_CHECKOUT / "run").is_file() else {}
    home = settings_from({**checkout, **os.environ}).home
    filled_in = {name: value for name, value in checkout.items() if value}
    return settings_from({**_read(home / ".env"), **filled_in, **os.environ})


def _read(file: Path) -> dict[str, str | None]:
    try:
        with file.open("rb") as opened:
            content = opened.read(_MAX_FILE_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        cause = f"{file} cannot be read: {error.strerror}."
        raise Problem("bad_setting", cause, "Make it a file that you may read.") from error
    if len(content) > _MAX_FILE_BYTES:
        cause = f"{file} is over the limit of {_MAX_FILE_BYTES // 10**6} MB."
        raise Problem("bad_setting", cause, "Keep only the settings in it.")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes it
    text = content.decode("utf-16" if wide else "utf-8-sig", errors="replace")
    return dotenv_values(stream=io.StringIO(text), interpolate=False)
