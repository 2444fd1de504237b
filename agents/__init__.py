"""One small session interface, and an adapter for each kind of agent."""
