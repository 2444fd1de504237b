"""Adds the hooks to an agent's own settings, and takes them out. All else there is kept."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ..session import Profile
from .dialect import Dialect, hook_entry
from .journal import Json, spool_of

_OURS = os.path.join("agents", "terminal", "hook.py")  # noqa: PTH118


class Unreadable(Exception):
    """The agent's settings have to be mended first. The file was left as it is."""


def present(dialect: Dialect, profile: Profile, spool: Path) -> bool:
    with suppress(Unreadable):
        hooks = _read(dialect.hooks_file(profile))[1]
        return all(hook_entry(spool, dialect.name, e) in hooks.get(e, ()) for e in dialect.events)
    return False


def spools(dialect: Dialect, profile: Profile) -> list[Path | None]:
    """Where each installed hook reports to, or None for one that can no longer run."""
    settings, hooks = _read(path := dialect.hooks_file(profile))
    groups = (group for event in dialect.events for group in hooks.get(event, ()))
    ours = [each for group in groups for each in group.get("hooks", ()) if _is_ours(each)]
    if ours and settings.get("disableAllHooks"):
        raise Unreadable(f"{path} has disableAllHooks set: take that out")
    return [spool_of(each["command"]) for each in ours]


def install(dialect: Dialect, profile: Profile, spool: Path | None) -> bool:
    """With no spool, uninstall. Returns whether anything changed."""
    path = dialect.hooks_file(profile).resolve()  # It may be a link into someone's dotfiles.
    settings, hooks = _read(path)
    before = json.dumps(settings, sort_keys=True)
    for event in dialect.events:
        groups = [kept for group in hooks.get(event, ()) if (kept := _without_ours(group))]
        groups += [hook_entry(spool, dialect.name, event)] if spool else []
        if groups:
            hooks[event] = groups
        else:
            hooks.pop(event, None)
    if hooks is not settings and hooks:
        settings["hooks"] = hooks
    elif hooks is not settings:
        settings.pop("hooks", None)
    if json.dumps(settings, sort_keys=True) == before:
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{path.name}.wakeline")
    draft.touch(0o600)
    draft.write_text(json.dumps(settings, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    with suppress(FileNotFoundError):
        shutil.copymode(path, draft)
    draft.replace(path)
    return True


def _read(path: Path) -> tuple[Json, Json]:
    """All the settings, and the table of hooks in them."""
    try:
        settings = json.loads(path.read_bytes().strip() or b"{}")
        bare = path.name == "hooks.json" and "hooks" not in settings
        hooks = settings if bare else settings.get("hooks", {})
        for groups in filter(lambda value: isinstance(value, list), hooks.values()):
            for group in groups:
                _without_ours(group)  # Raises if it is of the wrong shape.
    except FileNotFoundError:
        return {}, {}
    except OSError as error:
        raise Unreadable(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise Unreadable(f"{path} is not valid settings ({error}): mend it first") from None
    return settings, hooks


def _is_ours(hook: Json) -> bool:
    return _OURS in hook.get("command", "")


def _without_ours(group: Json) -> Json | None:
    others = [each for each in group.get("hooks", ()) if not _is_ours(each)]
    if len(others) == len(group.get("hooks", ())):
        return group
    return {**group, "hooks": others} if others else None
