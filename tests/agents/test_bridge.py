"""The MCP server on stdio, under the protocol's own client."""

import asyncio
import json
import subprocess
from pathlib import Path

from mcp import ClientSession, StdioServerParameters, stdio_client

from wakeline.agents import bridge, processes


async def test_tools_are_listed_and_called_through_a_restart_of_the_bot(host, sockets, serving):
    socket = Path(sockets, "bot.sock")
    program, *arguments = bridge.COMMAND
    env = {"WAKELINE_SOCKET": str(socket), processes.MARKER: "marker"}
    server = StdioServerParameters(command=program, args=arguments, env=env)
    async with stdio_client(server) as streams, ClientSession(*streams) as client:
        await client.initialize()
        async with serving(host, socket):
            assert [each.name for each in (await client.list_tools()).tools] == ["notify"]
            refusal = await client.call_tool("notify", {})
        calling = asyncio.create_task(client.call_tool("notify", {"text": "✓"}))
        await client.send_ping()
        async with serving(host, socket):
            answer = await calling
    assert (refusal.is_error, refusal.content[0].text) == (True, "Say what to tell.")
    assert (answer.is_error, answer.content[0].text) == (False, "Told.")
    assert host.calls[-1] == ("marker", "notify", {"text": "✓"})


def test_a_bot_that_stays_away_is_an_error_for_the_model(sockets, monkeypatch, capsys):
    monkeypatch.setattr(bridge, "RESTART_PATIENCE", 0)
    monkeypatch.setenv(bridge.SOCKET, f"{sockets}/none")
    monkeypatch.setenv(bridge.MARKER, "marker")
    bridge._serve(b'{"id": 1, "method": "tools/call", "params": {"name": "notify"}}')
    result = json.loads(capsys.readouterr().out)["result"]
    assert result["isError"] and "Nothing was done" in result["content"][0]["text"]


def test_bad_lines_get_errors_and_end_nothing(sockets):
    lines = b'{oops\n7\n\xff\n{"method": "notifications/initialized"}\n{"id": 1, "method": "x"}\n'
    env = {bridge.SOCKET: f"{sockets}/none", bridge.MARKER: "marker"}
    ran = subprocess.run(bridge.COMMAND, input=lines, env=env, capture_output=True, check=True)
    codes = sorted(json.loads(line)["error"]["code"] for line in ran.stdout.splitlines())
    assert (codes, ran.stderr) == ([-32700, -32700, -32700, -32601], b"")
