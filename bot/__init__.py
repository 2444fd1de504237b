"""The edges: Slack, the local API, the CLI, settings and wiring."""
