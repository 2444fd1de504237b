"""The baseline: an afternoon's Bolt bot. One Claude Code session a thread, and nothing on disk.

With `--spare` it keeps a warmed session ready, which shows how quick any bot on Claude Code can be.
"""

import asyncio
import os
import sys
from collections import defaultdict
from typing import Any

from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, ResultMessage
from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp, AsyncBoltContext, AsyncSay
from slack_sdk.web.async_client import AsyncWebClient

OPTIONS = ClaudeAgentOptions(system_prompt={"type": "preset", "preset": "claude_code"})

client = AsyncWebClient(os.environ.pop("SLACK_BOT_TOKEN"), os.environ["SLACK_API_URL"])
app = AsyncApp(client=client)
sessions: dict[str, ClaudeSDKClient] = {}
turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
spares: list[ClaudeSDKClient] = []


@app.event("app_mention")
async def on_mention(event: dict[str, Any], say: AsyncSay) -> None:
    await answer(event, say)


@app.event("message")
async def on_message(event: dict[str, Any], say: AsyncSay, context: AsyncBoltContext) -> None:
    if event.get("thread_ts") in sessions and f"<@{context.bot_user_id}>" not in event["text"]:
        await answer(event, say)


async def answer(event: dict[str, Any], say: AsyncSay) -> None:
    thread = event.get("thread_ts", event["ts"])
    async with turns[thread]:
        if thread not in sessions:
            sessions[thread] = spares.pop() if spares else await connected()
        await sessions[thread].query(event["text"])
        async for message in sessions[thread].receive_response():
            if isinstance(message, ResultMessage):
                await say(message.result or "(no reply)", thread_ts=thread)
    if "--spare" in sys.argv and not spares:
        spares.append(await connected())
        await spares[0].get_context_usage()


async def connected() -> ClaudeSDKClient:
    session = ClaudeSDKClient(OPTIONS)
    await session.connect()
    return session


async def main() -> None:
    handler = AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"])
    await handler.start_async()  # type: ignore[no-untyped-call]


if __name__ == "__main__":
    asyncio.run(main())
