"""An upload's three steps: ask for a URL, send the bytes, complete. The share comes later."""

import asyncio

from aiohttp import web

from .cast import BOT
from .channel import Channel
from .chat import writable
from .files import describe
from .team import Team
from .wire import Json, SlackError, pick, required

SHARE_DELAY = 0.2


def begin(team: Team, args: Json) -> Json:
    name, length = required(args, "filename"), required(args, "length")
    if not length.isdecimal() or int(length) == 0:
        raise SlackError("invalid_arguments", "length must be greater than 0")
    id = team.add_file(name, BOT)
    return {"file_id": id, "upload_url": f"{team.url}/upload/{id}"}


async def receive(team: Team, request: web.Request) -> web.StreamResponse:
    file = team.files.get(request.match_info["id"])
    if file is None or file.completed:
        raise web.HTTPNotFound
    file.content = await request.read()
    team.activity.changed()
    return web.Response(text=f"OK - {len(file.content)}")


def complete(team: Team, args: Json) -> Json:
    if not isinstance(args.get("files"), list):
        raise SlackError("invalid_arguments", "files must be a list of ids and titles")
    channel = writable(team, args["channel_id"]) if "channel_id" in args else None
    files = [_complete(team, entry) for entry in args["files"]]
    if channel and not team.faults.lose_share:
        share = {"text": args.get("initial_comment", ""), "files": files, "upload": True}
        team.activity.start(_share(team, channel, share | pick(args, "thread_ts")))
    return {"files": files}


def _complete(team: Team, entry: Json) -> Json:
    file = team.files.get(entry.get("id", ""))
    if file is None or file.content is None or file.completed:
        raise SlackError("file_not_found")
    file.title, file.completed = entry.get("title") or "", True
    return describe(team, entry["id"])


async def _share(team: Team, channel: Channel, fields: Json) -> None:
    await asyncio.sleep(SHARE_DELAY)
    team.add_post(channel, fields)
