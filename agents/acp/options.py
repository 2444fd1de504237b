"""A session's mode and model, which an agent offers in the protocol's newer way or its older."""

from contextlib import suppress
from dataclasses import dataclass

from acp import RequestError

from ..presets import Preset
from .child import Child, Json
from .launch import words


class NotOffered(Exception):
    """The agent cannot be run as asked. The text says what it offers instead."""


@dataclass
class _Option:
    method: str
    key: str  # Of the parameter that takes the value.
    params: Json
    current: str
    offered: list[str]


def _config_option(option: Json) -> _Option:
    """Its choices may come in groups."""
    choices = [each for group in option["options"] for each in group.get("options", [group])]
    return _Option(
        method="session/set_config_option",
        key="value",
        params={"configId": option["id"]},
        current=option["currentValue"],
        offered=[each["value"] for each in choices],
    )


class Options:
    def __init__(self, child: Child, preset: Preset, opened: Json) -> None:
        self._child = child
        self._preset = preset
        self.memory: str = opened["sessionId"]
        self._options: dict[str, _Option] = {}
        if modes := opened.get("modes"):
            offered = [each["id"] for each in modes["availableModes"]]
            current = modes["currentModeId"]
            self._options["mode"] = _Option("session/set_mode", "modeId", {}, current, offered)
        if models := opened.get("models"):
            offered = [each["modelId"] for each in models["availableModels"]]
            current = models["currentModelId"]
            self._options["model"] = _Option("session/set_model", "modelId", {}, current, offered)
        self.hear(opened)
        self._usual_model = self._options["model"].current if "model" in self._options else None

    def hear(self, update: Json) -> Json:
        """Follow a change by the agent, as when a plan is approved. Returns it in standard form."""
        match update, self._preset.mode_notice:
            case {"content": {"text": str(text)}}, str(notice) if text.startswith(notice):
                mode = text.removeprefix(notice)
                update = {"sessionUpdate": "current_mode_update", "currentModeId": mode}
        if "currentModeId" in update and "mode" in self._options:
            self._options["mode"].current = update["currentModeId"]
        for option in reversed(update.get("configOptions") or []):  # The first of a kind counts.
            if option.get("category") in ("mode", "model") and option.get("type") != "boolean":
                self._options[option["category"]] = _config_option(option)
        return update

    async def apply(self, mode: str, model: str | None) -> None:
        """Raises NotOffered."""
        await self._set("mode", self._native(mode))
        if model:
            await self._set("model", model)
        else:
            with suppress(NotOffered):  # Codex will not go back to one that it does not list.
                await self._set("model", self._usual_model)

    def _native(self, mode: str) -> str | None:
        """As a rule the agent is kept asking, and our modes differ only in who answers it."""
        if not (option := self._options.get("mode")):
            return None
        for native in (self._preset.modes.get(mode), self._preset.asking_mode):
            if native in option.offered:
                return native
        if mode == "bypassPermissions":
            return None  # Whatever mode it is in grants no more than that.
        raise NotOffered(
            f"{self._preset.name} has no mode that is known to ask before it acts (it has "
            f"{', '.join(option.offered)}). Set its `preset`, or `permission_mode` to "
            "bypassPermissions if it may do anything."
        )

    async def _set(self, name: str, value: str | None) -> None:
        option = self._options.get(name)
        if value is None or (option and option.current == value):
            return
        if option is None:
            raise NotOffered(f"{self._preset.name} offers no choice of {name}: leave it unset.")
        params = {"sessionId": self.memory, **option.params, option.key: value}
        try:
            await self._child.request(option.method, **params)
        except RequestError as error:
            raise NotOffered(
                f"{self._preset.name} did not take the {name} {value} ({words(error)}). "
                f"It offers {', '.join(option.offered)}."
            ) from error
        self._options[name].current = value
