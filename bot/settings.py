"""Settings, from the environment and from .env."""

import io
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from dotenv import dotenv_values
from platformdirs import user_cache_path, user_data_path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from core.base.errors import Problem, keep_secret, secrets_in_address

_CHECKOUT = Path(__file__).resolve().parent.parent
_MAX_FILE_BYTES = 1_000_000
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_BUNDLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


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


def _contact(value: str) -> str:
    if not re.fullmatch("[ -~]{1,200}", value):  # It goes into a header.
        raise ValueError("it must be a web or mail address in ASCII, of at most 200 characters")
    return value


Listed = Annotated[tuple[str, ...], BeforeValidator(_listed)]


def _setting(default: object, meaning: str, **bounds: Any) -> Any:
    return Field(default=default, description=meaning, **bounds)


def _optional(meaning: str) -> Any:
    return _setting(None, meaning)


class Settings(BaseModel):
    """Each field is the variable of the same name in capitals, and a row of docs/settings.md."""

    model_config = ConfigDict(alias_generator=str.upper, frozen=True, protected_namespaces=())

    insightgap_home: Path = Field(
        default_factory=lambda: user_data_path("insightgap"),
        description="Holds the embedded database and the terminal chat's history. Unless set, the"
        " user's data directory",
    )
    database_url: str | None = _optional(
        "[Your own Postgres](operations.md#the-database), with pgvector 0.8 or newer, in place of"
        " the embedded one"
    )
    insightgap_database_connections: int | None = _setting(
        None,
        "[How many](operations.md#connections) one `serve`, its worker and a command may open"
        " together. Unless set, what the server allows, or 15 behind a pooler",
        ge=12,
    )
    insightgap_retention_days: Annotated[int, AfterValidator(_days_kept)] = _setting(
        90,
        "How long [old items, events and copies of messages](operations.md#disk-and-retention)"
        " are kept: 31 or more,"
        " or `0` for ever",
    )
    insightgap_listen: Annotated[tuple[str, int], BeforeValidator(_host_and_port)] = _setting(
        ("127.0.0.1", 8080),
        "Where `serve` offers `/healthz`, `/readyz`, `/metrics` and `/slack/events`",
    )
    insightgap_log_format: Annotated[Literal["plain", "json"], BeforeValidator(str.lower)] = (
        _setting(
            "plain",
            "`json` makes `serve` and `worker` write [one object a line](operations.md#monitoring)",
        )
    )

    slack_bot_token: str | None = _optional("Turns [Slack](setup.md#slack) on")
    slack_app_token: str | None = _optional("For Socket Mode")
    slack_signing_secret: str | None = _optional("For HTTP mode")
    slack_api_url: str | None = _optional("In place of Slack's own address")
    discord_token: str | None = _optional("Turns [Discord](setup.md#discord) on")
    discord_api_url: str | None = _optional("In place of the address of Discord's API")
    discord_gateway_url: str | None = _optional("In place of the address of Discord's gateway")
    insightgap_discord_dms: bool = _setting(
        False, "Answer direct messages from members of served servers"
    )
    insightgap_discord_message_content: bool = _setting(
        True, "Read messages that do not mention the bot, once the Developer Portal allows it"
    )
    insightgap_workspaces: Listed = _setting(
        (),
        "Team and server ids to serve, as `T012AB` or `slack:T012AB`. Unless set, the first of each"
        " platform",
    )
    insightgap_admins: Listed = _setting((), "User ids that are admins, beside the platform's own")
    insightgap_requests_per_minute: int = _setting(
        30, "Commands, mentions and clicks that one person may make", ge=1
    )

    openai_base_url: str | None = _optional("Any OpenAI-compatible server")
    openai_api_key: str | None = _optional("That server's key. A key alone means OpenAI")
    insightgap_model: str | None = _optional(
        "The [chat model](setup.md#choose-a-model) of the default tier, and of each tier that"
        " names no other"
    )
    insightgap_model_fast: str | None = _optional("The model of the fast tier")
    insightgap_model_strategic: str | None = _optional("The model of the strategic tier")
    insightgap_model_vision: str | None = _optional("The model that reads images")
    insightgap_model_context_tokens: int = _setting(
        128_000,
        "What the model can read at once. A [smaller server](setup.md#choose-a-model) is noticed anyway",
        ge=2048,
        le=100_000_000,
    )
    insightgap_model_timeout_seconds: float = _setting(
        120,
        "The time limit of the default tier. Fast gets half, vision twice"
        " and strategic three times as much",
        gt=0,
        le=3600,
    )
    insightgap_daily_tokens_per_person: int = _setting(
        1_500_000, "Each chat user's budget for a UTC day", ge=0
    )
    insightgap_daily_tokens_per_workspace: int = _setting(
        20_000_000, "Each workspace's budget for a UTC day", ge=0
    )
    insightgap_digest_percent: int = _setting(
        20, "The share of the workspace's budget that only scheduled digests may use", ge=0, le=100
    )
    insightgap_run_tokens: int = _setting(
        600_000, "The [budget](setup.md#choose-a-model) of one run, with its children", ge=0
    )
    insightgap_run_minutes: float = _setting(15, "How long one run may work", gt=0, le=1440)
    insightgap_model_prices: Annotated[dict[str, tuple[float, float]], BeforeValidator(_prices)] = (
        _setting({}, "A list of `MODEL=IN/OUT`, in dollars for a million tokens, to show costs")
    )
    insightgap_embedding_model: str | None = _optional(
        "A model's hub name or folder, a server's model, or `off`. Unless set, a"
        " [small local one](setup.md#other-languages)"
    )
    insightgap_embedding_url: str | None = _optional(
        "An OpenAI-compatible embedder, in place of the local one"
    )
    insightgap_embedding_key: str | None = _optional("That embedder's key")
    insightgap_reranker_model: str | None = _optional(
        "A cross-encoder's hub name or folder, or `off`. Unless set, a"
        " [small local one](setup.md#other-languages), or none while the embedder is off"
    )

    searxng_url: str | None = _optional(
        "Searches with SearXNG. With no [provider](setup.md#web-search) set, DuckDuckGo, arXiv"
        " and GitHub"
        " are asked"
    )
    tavily_api_key: str | None = _optional("Searches with Tavily")
    serpapi_api_key: str | None = _optional("Searches with SerpAPI")
    firecrawl_api_key: str | None = _optional("Searches with Firecrawl")
    exa_api_key: str | None = _optional("Searches with Exa")
    github_token: str | None = _optional(
        "Raises GitHub's rate limits, opens approved issues, and lets admins add private repositories"
    )
    notion_token: str | None = _optional("Lets admins add pages of [Notion](documents.md#notion)")
    notion_api_url: str | None = _optional("In place of the address of Notion's API")
    confluence_url: str | None = _optional(
        "Lets admins add pages of [this Confluence](documents.md#confluence)"
    )
    confluence_email: str | None = _optional("The account in the Cloud. Unset for a Data Center")
    confluence_token: str | None = _optional("Its API token, or a personal access token")
    google_application_credentials: Path | None = _optional(
        "A service account's key file, which lets admins add from"
        " [Google Drive](documents.md#google-drive). A relative path starts in `INSIGHTGAP_HOME`"
    )
    google_api_url: str | None = _optional("In place of the address of Google's APIs")
    insightgap_allow_hosts: Listed = _setting(
        (),
        "Hosts that [may be fetched](setup.md#proxies-and-private-hosts) though their address"
        " is private",
    )
    insightgap_contact: Annotated[str, AfterValidator(_contact)] | None = _optional(
        "A web or mail address at which sites can reach you. It is sent in the `User-Agent`"
    )

    smtp_url: str | None = _optional(
        "Turns mail on: `smtp://`, `smtp+starttls://` or `smtps://`, then `USER:PASSWORD@HOST:PORT`"
    )
    email_from: str | None = _optional("`bot@example.org` or `Team Bot <bot@example.org>`")
    smtp_oauth_token_url: str | None = _optional(
        "Signs in [with OAuth](actions.md#mail) in place of a password, as Microsoft 365 wants"
    )
    smtp_oauth_client_id: str | None = _optional("The OAuth application's id")
    smtp_oauth_client_secret: str | None = _optional("Its secret")
    smtp_oauth_refresh_token: str | None = _optional("Signs in as a user, as for Gmail")
    insightgap_mcp_config: Path | None = _optional(
        "The JSON file of [MCP servers](actions.md#mcp-servers). A relative path starts in"
        " `INSIGHTGAP_HOME`"
    )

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
    """The environment wins over the checkout's .env, and that over the one in INSIGHTGAP_HOME.

    The files become part of the environment, which is where libraries look for proxies,
    certificates and mirrors. Some look as they are imported, so this has to come first.
    """
    # In an installed wheel the folder above this package is site-packages, not a checkout.
    checkout = _read(_CHECKOUT / ".env") if (_CHECKOUT / "run").is_file() else {}
    home = settings_from({**checkout, **os.environ}).home
    given: dict[str, str] = {}
    for values in (_read(home / ".env"), checkout, os.environ):
        given |= {**values, **_in_both_cases(values)}
    os.environ.update(given)
    _agree_on_proxies()
    if bundles := [given[name] for name in _BUNDLES if Path(given.get(name, "")).is_file()]:
        os.environ.setdefault("SSL_CERT_FILE", bundles[0])  # The one name that every client knows.
    return settings_from(os.environ)


def _in_both_cases(values: Mapping[str, str]) -> dict[str, str]:
    """Libraries differ on which spelling of a proxy's name wins, so both get the same value."""
    found: dict[str, str] = {}
    for names in ((name, name.upper()) for name in _PROXIES):
        if written := [values[name] for name in names if name in values]:
            found |= dict.fromkeys(names, next(filter(None, written), ""))
    return found


def _agree_on_proxies() -> None:
    """Not every library falls back on ALL_PROXY, or keeps a local model server off the proxy."""
    http, https, for_all, direct = (os.environ.get(name, "") for name in _PROXIES)
    keep_secret(secrets_in_address(f"{http} {https} {for_all}"))
    if not for_all.startswith("socks"):
        http, https = http or for_all, https or for_all
    if not (http or https):
        return
    if direct != "*":
        direct = ",".join(dict.fromkeys([*_listed(direct), "localhost", "127.0.0.1", "::1"]))
    # With ALL_PROXY left at a SOCKS address, httpx would refuse to start.
    os.environ.update(_in_both_cases(dict(zip(_PROXIES, (http, https, "", direct), strict=True))))


def _read(file: Path) -> dict[str, str]:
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
    # This knows PowerShell's UTF-16 too. The detector would add 0.1 s to every command.
    text = content.decode(json.detect_encoding(content), "replace")
    written = dotenv_values(stream=io.StringIO(text), interpolate=False)
    values = {name: value for name, value in written.items() if value}
    if any("=" in name or "\0" in name + value for name, value in values.items()):
        cause = f"{file} has a line that cannot be an environment variable."
        raise Problem("bad_setting", cause, "Write each as NAME=value, and save it as UTF-8.")
    for name in values.keys() & set(_BUNDLES):
        bundle = file.parent.absolute() / Path(values[name]).expanduser()
        if not bundle.is_file():
            cause = f"{name} in {file} names {bundle}, which is not a file."
            raise Problem("bad_setting", cause, "Give the path of the certificates, in PEM form.")
        values[name] = str(bundle)
    return values
