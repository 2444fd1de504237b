"""What the fork server loads once, so that no bot that it forks has to."""

import gc
from importlib import import_module

gc.disable()  # As `wakeline run` does while it loads. Each bot enables it again.
for _module in (
    "wakeline.bot.cli",
    "wakeline.bot.run",
    "wakeline.agents.claude.agent",
    "anyio._backends._asyncio",
    "sqlalchemy.dialects.sqlite",
):
    import_module(_module)
