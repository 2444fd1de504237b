"""What an operator sees of the bot: its journal, its metrics and its health."""
