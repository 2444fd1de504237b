"""The sandbox's Slack as a browser page."""
