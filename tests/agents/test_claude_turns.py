"""What a turn comes to, live and in the transcript, with the real Claude Code."""

import asyncio
import json

import pytest
from aiohttp import web

from wakeline.agents.session import Record, Result, Taken
from wakeline.sandbox.loopback import serve
from wakeline.sandbox.model import Refusal, Tool, Truncated

SPENT = (
    "You have reached your specified API usage limits. "
    "You will regain access on 2027-02-01 at 00:00 UTC."
)


def hook(claude, event, command):
    hooks = {event: [{"hooks": [{"type": "command", "command": command}]}]}
    (claude.config / "settings.json").write_text(json.dumps({"hooks": hooks}))


def in_background_until(path):
    command = f"until [ -e {path} ]; do sleep 0.02; done"
    return Tool("Bash", {"command": command, "run_in_background": True})


async def test_the_agent_has_its_own_prompt_the_users_rules_and_the_profiles_model(claude):
    (claude.config / "CLAUDE.md").write_text("Rule of the user.")
    (claude.cwd / "CLAUDE.md").write_text("Rule of the project.")
    claude.configure(model="claude-haiku-4-5")
    await (await claude.start()).ask("hello")
    request = claude.model.requests[0].raw
    assert "Rule of the user." in str(request)
    assert "Rule of the project." in str(request)
    assert "software engineering" in str(request["system"])
    assert request["model"] == "claude-haiku-4-5"


async def test_an_answer_is_whole_past_the_output_limit_and_has_no_narration(claude):
    look = Tool("Bash", {"command": "ls"}, preface="Let me look.")
    claude.reply(look, Truncated("It was a da"), Truncated("rk and "), "stormy night.")
    talk = await claude.start()
    result = await talk.ask("tell me a story")
    assert result.text == "It was a dark and stormy night."
    assert await claude.recorded(talk, result)


async def test_a_model_that_says_nothing_gives_a_blank_answer(claude):
    claude.model.script = lambda _: ""
    result = await (await claude.start()).ask("hello")
    assert (result.outcome, result.text) == ("answered", "")


async def test_an_answer_may_be_longer_than_the_sdks_own_buffer(claude):
    claude.reply("word " * 300_000 + "end")
    assert len((await (await claude.start()).ask("go on")).text) == 1_500_003


async def test_refused_tools_are_listed_whatever_mode_the_users_settings_name(claude):
    settings = {"permissions": {"defaultMode": "acceptEdits"}}
    (claude.config / "settings.json").write_text(json.dumps(settings))
    claude.configure(permission_mode="dontAsk")
    touch = Tool("Bash", {"command": "touch x"})
    write = Tool("Write", {"file_path": str(claude.cwd / "y"), "content": "y"})
    claude.reply(touch, Tool("Bash", {"command": "ls"}), touch, write, "I may not.")
    talk = await claude.start()
    result = await talk.ask("make files")
    assert result.denied == ("Bash: touch x", f"Write: {claude.cwd}/y")
    assert not list(claude.cwd.iterdir())
    assert await claude.recorded(talk, result)


async def test_the_bots_own_files_are_denied_even_inside_the_agents_folder(claude):
    folder, file, other = claude.cwd / "state (old) [1]", claude.cwd / "keys", claude.cwd / "notes"
    folder.mkdir()
    for path in (folder / "store", file, other):
        path.write_text(f"inside {path.name}")
    claude.configure(private=(folder, file), permission_mode="acceptEdits")
    claude.reply(
        Tool("Read", {"file_path": str(folder / "store")}),
        Tool("Read", {"file_path": str(file)}),
        Tool("Bash", {"command": "cat keys"}),
        Tool("Write", {"file_path": str(folder / "new"), "content": "x"}),
        Tool("Read", {"file_path": str(other)}),
        "Done.",
    )
    assert len((await (await claude.start()).ask("look around")).denied) == 4
    seen = str(claude.model.requests[-1].raw)
    assert "inside notes" in seen
    assert "inside store" not in seen
    assert "inside keys" not in seen


async def test_a_search_cannot_reach_the_bots_files_outside_the_agents_folder(claude):
    (claude.home / "keys").write_text("token=inside")
    claude.configure(private=(claude.home / "keys",), permission_mode="dontAsk")
    commands = ["grep -r token= ..", "cat ../k*"]
    claude.reply(*(Tool("Bash", {"command": each}) for each in commands), "Done.")
    result = await (await claude.start()).ask("look around")
    assert result.denied == tuple(f"Bash: {each}" for each in commands)
    assert "token=inside" not in str(claude.model.requests[-1].raw)


async def test_prompts_that_were_merged_share_a_result_and_each_has_a_record(claude):
    release = asyncio.Event()
    claude.reply(release, "First.", "Both.")
    talk = await claude.start()
    await talk.begin("one")
    merged = {await talk.send("two"), await talk.send("three")}
    await talk.session.warm()  # Its reply shows that both prompts have been read.
    release.set()
    assert (await talk.next()).text == "First."
    assert {await talk.next(), await talk.next()} == set(map(Taken, merged))
    assert await talk.next() == Result(frozenset(merged), "answered", "Both.")
    for delivery in merged:
        assert (await claude.agent.record(talk.session.memory, delivery)).result.text == "Both."


async def test_a_prompt_waits_for_a_turn_that_the_agent_began_by_itself(claude, until):
    release = asyncio.Event()
    look = Tool("Bash", {"command": "ls"})
    build = in_background_until(claude.cwd / "built")
    claude.reply(build, "Building.", release, look, "It is built.", "Your answer.")
    (claude.config / "settings.json").write_text('{"permissions": {"allow": ["Bash"]}}')
    talk = await claude.start()
    first = await talk.ask("build it")
    assert talk.session.busy
    (claude.cwd / "built").touch()
    await until(lambda: len(claude.model.requests) == 3)
    delivery = await talk.send("a question")
    assert talk.session.busy
    release.set()
    assert await talk.next() == Result(frozenset(), "answered", "It is built.")
    assert await talk.next() == Taken(delivery)
    assert await talk.next() == Result(frozenset({delivery}), "answered", "Your answer.")
    assert await claude.recorded(talk, first)
    await until(lambda: talk.rhythm[-1] == "Idle")
    assert talk.rhythm.count("Resumed") == 1


async def test_what_a_subagent_says_is_no_result(claude):
    def script(request):
        if request.subagent:
            return "From the subagent."
        task = {"description": "look", "prompt": "Look.", "run_in_background": False}
        return "From the agent." if request.tool_result else Tool("Agent", task)

    claude.model.script = script
    talk = await claude.start()
    assert (await talk.ask("delegate")).text == "From the agent."
    assert [each.subagent for each in claude.model.requests] == [False, True, False]


@pytest.mark.parametrize(
    ("command", "receipt"),
    [
        pytest.param("echo not today >&2; exit 2", "absent", id="blocked"),
        pytest.param(
            """echo '{"continue":false,"stopReason":"not today"}'""", "taken", id="stopped"
        ),
    ],
)
async def test_a_prompt_that_the_users_hook_turns_away_is_refused(claude, command, receipt):
    hook(claude, "UserPromptSubmit", command)
    talk = await claude.start()
    result = await talk.ask("hello")
    assert result.outcome == "refused"
    assert "not today" in result.text
    await talk.session.close()
    assert await claude.agent.record(talk.session.memory, *result.deliveries) == Record(
        receipt, result if receipt == "taken" else None
    )


async def test_when_a_stop_hook_sends_the_agent_back_the_last_answer_counts(claude):
    hook(claude, "Stop", "[ -e again ] || { touch again; echo check it >&2; exit 2; }")
    claude.reply("Draft.", "Checked.")
    talk = await claude.start()
    result = await talk.ask("hello")
    assert result.text == "Checked."
    assert await claude.recorded(talk, result)


async def test_faults_of_the_account_are_trouble_and_the_session_outlives_them(claude):
    causes = {
        "login": "login",
        "credit": "credit",
        "limit": "limit",
        "overloaded": "model",
        "error": "model",
        "unreachable": "model",
    }
    talk = await claude.start()
    for claude.model.fault, cause in causes.items():
        result = await talk.ask("hello")
        assert (result.outcome, result.trouble.cause) == ("failed", cause)
        assert await claude.recorded(talk, result)
    claude.model.fault = None
    assert (await talk.ask("again")).text == "You said: again"


async def test_faults_of_one_conversation_are_no_trouble(claude):
    claude.model.script = lambda _: Refusal()
    talk = await claude.start()
    faults = {None: ("refused", "safeguards"), "overflow": ("overflowed", "too long")}
    for claude.model.fault, (outcome, words) in faults.items():
        result = await talk.ask("hello")
        assert (result.outcome, result.trouble) == (outcome, None)
        assert words in result.text
        assert await claude.recorded(talk, result)


async def test_rarer_errors_find_their_cause(claude):
    errors = {
        (400, "messages.3: malformed"): ("refused", None),
        (400, "This organization has been disabled."): ("failed", ("login", None)),
        (400, SPENT): ("failed", ("limit", 1_801_440_000)),
        (402, "Pay up."): ("failed", ("credit", None)),
        (404, "model: no-such-model"): ("failed", ("model", None)),
        (408, "Too slow."): ("failed", None),
    }
    found = {}

    async def fail(_):
        error = {"type": "invalid_request_error", "message": message}
        return web.json_response({"type": "error", "error": error}, status=status)

    app = web.Application()
    app.router.add_post("/v1/messages", fail)
    async with serve(app) as url:
        claude.configure({"ANTHROPIC_BASE_URL": url})
        talk = await claude.start()
        for status, message in errors:
            result = await talk.ask("hello")
            trouble = result.trouble and (result.trouble.cause, result.trouble.until)
            found[status, message] = result.outcome, trouble
    assert found == errors


async def test_a_subscriptions_limit_says_when_it_resets(claude):
    claude.configure({"ANTHROPIC_API_KEY": "", "CLAUDE_CODE_OAUTH_TOKEN": "dummy"})
    claude.model.fault = "limit"
    talk = await claude.start()
    result = await talk.ask("hello")
    assert (result.trouble.cause, result.trouble.until) == ("limit", int(claude.model.resets_at))
    assert await claude.recorded(talk, result)
