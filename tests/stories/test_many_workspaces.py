from tests.standins.discord.service import Discord
from tests.standins.slack.server import Slack


async def test_one_process_serves_slack_and_two_discord_servers_and_keeps_them_apart(start_bot):
    async with Slack() as slack, Discord() as discord:
        one, two = discord.server, discord.add_server("Second")
        ana, sam = slack.add_user("Ana"), discord.add_user("sam", one)
        two.members[sam] = []
        bot = await start_bot(
            **slack.settings(),
            **discord.settings,
            INSIGHTGAP_WORKSPACES=f"{slack.team},{one.id},{two.id}",
            INSIGHTGAP_EMBEDDING_MODEL="off",
        )
        async with bot.serving():
            await slack.command(ana, "focus bees")
            await discord.command(one.owner, "role", where=one.general, person=sam, role="manager")
            await discord.command(two.owner, "focus", where=two.general, topics="moths")
            await discord.expect("is now a manager")
            await discord.command(sam, "focus", where=one.general, topics="wasps")
            await discord.command(sam, "focus", where=two.general, topics="wasps")

            await slack.wait_for("bees")
            await discord.expect("wasps", one.general)
            await discord.expect("moths", two.general)
            await discord.expect("Only a manager", two.general)

        channels = [f"discord:{server.id}:{server.general.id}" for server in (one, two)]
        channels.append(f"slack:{slack.team}:{slack.channel}")
        focuses = [(await bot.run("focus", channel=key))["focus"] for key in channels]
        assert focuses == ["wasps", "moths", "bees"]
