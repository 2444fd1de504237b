"""The real bot and Claude Code under load and random faults, judged by what the sandbox saw."""
