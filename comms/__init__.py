"""The rules, and the loops that apply them. Knows no Slack or vendor type."""
