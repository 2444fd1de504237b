"""The Web API methods that the sandbox serves, each with its rate and scope."""

from collections.abc import Callable
from dataclasses import dataclass

from . import chat, conversations, files, uploads, views
from .cast import BOT, BOT_ID, TEAM
from .rates import HUNDREDS, TIER_2, TIER_3, TIER_4, Rate
from .team import Team
from .wire import Json, SlackError, required


@dataclass(frozen=True)
class Method:
    run: Callable[[Team, Json], Json]
    rate: Rate
    scope: str | None = None  # None where it needs none, or the channel's kind decides which.


def auth_test(team: Team, _: Json) -> Json:
    return {
        "url": f"{team.url}/",
        "team": "Sandbox",
        "team_id": TEAM,
        "user": team.users[BOT],
        "user_id": BOT,
        "bot_id": BOT_ID,
        "is_enterprise_install": False,
    }


def open_connection(team: Team, _: Json) -> Json:
    return {"url": f"{team.url.replace('http', 'ws', 1)}/link?ticket={team.sockets.new_ticket()}"}


def user_info(team: Team, args: Json) -> Json:
    user = required(args, "user")
    if user not in team.users:
        raise SlackError("user_not_found")
    name = team.users[user]
    names = {"display_name": name, "real_name": name.title()}
    identity = {"id": user, "team_id": TEAM, "name": name, "real_name": name.title()}
    return {"user": identity | {"is_bot": user == BOT, "deleted": False, "profile": names}}


METHODS = {
    "apps.connections.open": Method(open_connection, TIER_3),
    "assistant.threads.setStatus": Method(chat.set_status, HUNDREDS, "chat:write"),
    "auth.test": Method(auth_test, HUNDREDS),
    "chat.delete": Method(chat.delete, TIER_3, "chat:write"),
    "chat.postEphemeral": Method(chat.post_ephemeral, TIER_4, "chat:write"),
    "chat.postMessage": Method(chat.post_message, HUNDREDS, "chat:write"),
    "chat.update": Method(chat.update, TIER_3, "chat:write"),
    "conversations.history": Method(conversations.history, TIER_3),
    "conversations.info": Method(conversations.info, TIER_3),
    "conversations.open": Method(conversations.open_dm, TIER_3),
    "conversations.replies": Method(conversations.replies, TIER_3),
    "files.completeUploadExternal": Method(uploads.complete, TIER_4, "files:write"),
    "files.getUploadURLExternal": Method(uploads.begin, TIER_4, "files:write"),
    "files.info": Method(files.info, TIER_4, "files:read"),
    "reactions.add": Method(chat.add_reaction, TIER_3, "reactions:write"),
    "reactions.remove": Method(chat.remove_reaction, TIER_2, "reactions:write"),
    "users.conversations": Method(conversations.joined, TIER_3),
    "users.info": Method(user_info, TIER_4, "users:read"),
    "views.open": Method(views.open_modal, TIER_4),
    "views.publish": Method(views.publish_home, TIER_4),
}
