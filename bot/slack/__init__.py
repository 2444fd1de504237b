"""Everything that knows what Slack looks like."""
