import os
import subprocess
import sys

import numpy as np
import pytest

from adapters.models.embedders import RemoteEmbedder, embedder
from adapters.models.local import LocalEmbedder
from bot.doctor import check_embedder
from core.base.errors import Problem
from tests.machine import ROOT
from tests.standins.model import HANG, Fault, word_counts


@pytest.fixture(scope="module")
def files():
    try:
        return LocalEmbedder().files()
    except Problem:
        pytest.skip("needs the default embedding model in the download cache")


async def test_the_local_model_finds_meaning_without_shared_words(files):
    local = embedder(None, None, None)
    car, auto, soup = await local.embed(["My car broke down", "Automobile repair", "Onion soup"])

    assert car @ auto > car @ soup + 0.2
    assert "384" in await check_embedder(local)


async def test_a_vector_depends_only_on_the_start_of_its_own_text(files):
    local = LocalEmbedder()
    start = "storage engines " * 20
    together = await local.embed(["", start + "soup", "\x00\ud800", start + "cars"], max_tokens=16)
    (alone,) = await local.embed([start], max_tokens=16)

    assert together.dtype == np.float32
    assert np.allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)
    assert np.allclose(together[[1, 3]], alone)
    assert len(await local.embed([])) == 0


@pytest.mark.parametrize(
    "texts",
    [
        ("เก็บบันทึกเซิร์ฟเวอร์ไว้ก่อนลบ", "เก็บบันทึกนานเท่าไร", "โรงอาหารมีก๋วยเตี๋ยววันศุกร์"),
        (
            "服务器日志在删除前保留一百八十天。",
            "服务器日志保留多久？",
            "食堂每周五供应牛肉面和饺子。",
        ),
    ],
)
async def test_texts_that_the_model_cannot_read_are_not_all_alike(files, texts):
    logs, question, lunch = await LocalEmbedder().embed(texts)

    assert logs @ lunch < 0.4
    assert logs @ question > logs @ lunch + 0.2


async def test_without_the_runtime_a_search_uses_keywords_and_the_cause_is_named(
    start_bot, tmp_path, monkeypatch, caplog
):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    bot = await start_bot()
    (tmp_path / "logs.txt").write_text("We keep logs for 180 days.")

    assert "is ready" in await bot.read(["docs", "add", tmp_path / "logs.txt"])
    assert "Python 3.13" in caplog.text
    assert "180 days" in await bot.read("docs search logs")


async def test_a_model_can_be_a_folder(files, tmp_path):
    (tmp_path / "tokenizer.json").symlink_to(files.tokenizer)
    (tmp_path / "model.onnx").symlink_to(files.weights)

    assert np.allclose(
        await LocalEmbedder(str(tmp_path)).embed(["a"]), await LocalEmbedder().embed(["a"])
    )


@pytest.mark.parametrize(
    ("names", "code"),
    [((), "embedder_unknown"), (("tokenizer.json", "model.onnx"), "embedder_broken")],
)
async def test_a_folder_without_a_working_model_is_named(tmp_path, names, code):
    for name in names:
        (tmp_path / name).write_text("junk")

    with pytest.raises(Problem) as raised:
        await LocalEmbedder(str(tmp_path)).embed(["a"])
    assert raised.value.code == code


async def test_a_failed_download_is_not_tried_again_on_every_call(capsys):
    local = LocalEmbedder("example/never-downloaded")  # The tests run with the hub switched off.
    for _ in range(3):
        with pytest.raises(Problem, match="could not be downloaded"):
            await local.embed(["a"])

    assert capsys.readouterr().err.count("Downloading") == 1


def test_telemetry_is_off_before_the_libraries_load_whatever_the_environment_says():
    code = (
        "import os, sys, adapters.models.embedders; early = 'onnxruntime' in sys.modules;"
        "from huggingface_hub.constants import HF_HUB_DISABLE_TELEMETRY as hub;"
        "print(early, os.environ['ORT_DISABLE_TELEMETRY'], hub)"
    )
    stray = {**os.environ, "ORT_DISABLE_TELEMETRY": "0", "HF_HUB_DISABLE_TELEMETRY": "0"}

    printed = subprocess.check_output([sys.executable, "-c", code], env=stray, cwd=ROOT, text=True)

    assert printed.split() == ["False", "1", "True"]


def test_embedding_can_be_off_and_a_server_needs_a_model():
    assert embedder("Off", None, None) is None
    with pytest.raises(Problem, match="INSIGHTGAP_EMBEDDING_MODEL"):
        embedder(None, "http://127.0.0.1:1/v1", None)


async def test_a_server_with_small_batches_gives_every_vector_in_order(server):
    server.most_inputs = 10
    server.embedding_faults.append(Fault(503))
    texts = [f"item number{n}" for n in range(25)]
    remote = embedder("words", server.url, None)

    vectors = await remote.embed([*texts, " "])
    await remote.close()

    expected = np.array([word_counts(text) for text in texts])
    assert np.allclose(vectors[:25], expected / np.linalg.norm(expected, axis=1, keepdims=True))
    assert [len(batch) for batch in server.embedded] == [26, 26, 10, 10, 6]


@pytest.mark.parametrize(("fault", "named"), [(HANG, "did not answer"), (Fault(401), "_KEY")])
async def test_an_embedding_server_that_fails_is_a_problem(server, fault, named):
    server.embedding_faults.append(fault)
    remote = RemoteEmbedder("words", server.url, None, timeout_seconds=1 if fault is HANG else 60)

    with pytest.raises(Problem, match=named):
        await remote.embed(["a"])
    await remote.close()


async def test_a_server_that_hung_is_not_waited_for_by_each_job_in_turn(server):
    server.embedding_faults.append(HANG)
    remote = RemoteEmbedder("words", server.url, None, timeout_seconds=1)

    for _ in range(2):
        with pytest.raises(Problem, match="did not answer"):
            await remote.embed(["a"])
    await remote.close()
