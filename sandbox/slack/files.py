"""How the app reads a file: its description, and the private URL that serves it."""

import re

from aiohttp import web

from .cast import TEAM
from .team import Team
from .wire import Json, SlackError, pick, required

DOWNLOAD_ROUTE = f"/files-pri/{TEAM}-{{id}}/{{name:.+}}"
SIGN_IN_PAGE = "<!DOCTYPE html><html><title>Slack</title><h1>Sign in to Sandbox</h1></html>"


def describe(team: Team, id: str) -> Json:
    file = team.files[id]
    folder = f"{team.url}/files-pri/{TEAM}-{id}"
    slug = re.sub(r"^\.|[^a-z0-9.-]", "_", file.name.lower())
    return {
        "id": id,
        "name": file.name,
        "title": file.title or file.name,
        "mimetype": file.mimetype,
        "size": len(file.content or b""),
        "user": file.user,
        "mode": "hosted",
        "file_access": "visible",
        "url_private": f"{folder}/{slug}",
        "url_private_download": f"{folder}/download/{slug}",
        "permalink": f"{team.url}/files/{id}",
    }


def stub(description: Json) -> Json:
    """All that a message in a Slack Connect channel tells of its file."""
    hidden = {"mode": "file_access", "file_access": "check_file_info"}
    return pick(description, "id", "user") | hidden


def info(team: Team, args: Json) -> Json:
    id = required(args, "file")
    if id not in team.files or not team.files[id].completed:
        raise SlackError("file_not_found")
    return {"file": describe(team, id)}


async def download(team: Team, request: web.Request) -> web.StreamResponse:
    faults = team.faults
    signed_in = request.headers.get("Authorization") == f"Bearer {team.bot_token}"
    if not signed_in or "files:read" not in team.scopes or faults.revoked or faults.sign_in_page:
        return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
    file = team.files.get(request.match_info["id"])
    if file is None or not file.completed:
        raise web.HTTPNotFound
    if faults.redirect_downloads:
        raise web.HTTPFound(faults.redirect_downloads)
    return web.Response(body=file.content, headers={"Content-Type": file.mimetype})
