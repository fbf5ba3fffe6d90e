import pytest

from bot import settings
from core.errors import Problem

LINES = """# Keys\r
export GITHUB_TOKEN="a$b#c"\r
INSIGHTGAP_ADMINS = U1, U2,\r
INSIGHTGAP_MODEL=file\r
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(settings, "_CHECKOUT", tmp_path / "checkout")
    for name in ("GITHUB_TOKEN", "INSIGHTGAP_ADMINS"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("INSIGHTGAP_HOME", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_env_is_read_however_it_was_saved_and_the_environment_wins(home, monkeypatch, encoding):
    (home / ".env").write_bytes(LINES.encode(encoding))
    monkeypatch.setenv("INSIGHTGAP_MODEL", "environment")
    loaded = settings.load_settings()
    assert (loaded.github_token, loaded.insightgap_admins) == ("a$b#c", ("U1", "U2"))
    assert loaded.insightgap_model == "environment"


def test_env_is_read_from_the_checkout_and_never_from_the_current_folder(home, monkeypatch):
    for folder, line in (("checkout", "GITHUB_TOKEN=ours"), ("elsewhere", "INSIGHTGAP_ADMINS=U9")):
        (home / folder).mkdir()
        (home / folder / "run").touch()
        (home / folder / ".env").write_text(line)
    monkeypatch.chdir(home / "elsewhere")
    loaded = settings.load_settings()
    assert (loaded.github_token, loaded.insightgap_admins) == ("ours", ())


@pytest.mark.parametrize(
    ("name", "value"), [("INSIGHTGAP_LISTEN", "here"), ("INSIGHTGAP_DISCORD_DMS", "perhaps")]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(Problem, match=name):
        settings.settings_from({name: value})
