"""Real processes that are killed, frozen and interrupted in the middle of a run."""

import signal
import subprocess
import sys

import psutil
import pytest

from tests.harness import environment, eventually


@pytest.fixture
def spawn(database_url, model, slack):
    started = []

    def start(*arguments):
        settings = {**model.settings, **slack.settings(), "INSIGHTGAP_EMBEDDING_MODEL": "off"}
        started.append(
            subprocess.Popen(
                [sys.executable, "-P", "-m", "tests.base.runs.graphs", *arguments],
                env=environment(DATABASE_URL=database_url, **settings),
                stdin=subprocess.DEVNULL,
            )
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.alone
@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
async def test_another_worker_goes_on_and_pays_nothing_again(
    spawn, blow, slack, ana, bot, model, stage, start_bot
):
    first = spawn("serve")
    await eventually(lambda: slack.courier.sockets, seconds=60)
    root = (await slack.say(ana, "play: slow", mention=True)).message
    await stage.until_marked("linger")
    await slack.wait_for("I have begun", thread=root)
    struck = first if blow == signal.SIGKILL else psutil.Process(first.pid).children()[0]
    struck.send_signal(blow)

    async with (await start_bot(**slack.settings(), **model.settings)).serving():
        await stage.until_marked("linger", times=2)
        await stage.go()
        await stage.until("done")
        struck.send_signal(signal.SIGCONT)
        first.terminate()
        await eventually(lambda: first.poll() is not None, seconds=60)
        await slack.wait_for("Finished: gather, linger.", thread=root, seconds=60)

    assert await stage.marks() == ["gather", "paid search", "linger", "linger", "go", "conclude"]
    assert len(model.requests) == 1 and await stage.statuses() == ["done"]
    assert await stage.column("SELECT count(*) FROM checkpoints") == [0]
    for words in ("I have begun", "Finished"):
        assert len(slack.messages(thread=root, containing=words)) == 1


async def test_ctrl_c_at_the_command_line_cancels_the_run(spawn, stage):
    command = spawn("play", "slow")
    await stage.until_marked("linger")
    command.send_signal(signal.SIGINT)
    await eventually(lambda: command.poll() is not None)
    assert command.returncode == 130 and await stage.statuses() == ["cancelled"]


async def test_a_worker_takes_up_the_run_of_a_killed_command_line(spawn, stage, bot):
    command = spawn("play", "slow")
    await stage.until_marked("linger")
    command.kill()
    command.wait()
    await stage.go()
    await stage.column("UPDATE runs SET changed_at = now() - interval '1 minute' RETURNING id")
    async with bot.serving():
        await stage.until("done")
    assert (await stage.marks()).count("gather") == 1
