"""The MCP server `wakeline`, defined once for every kind of agent."""
