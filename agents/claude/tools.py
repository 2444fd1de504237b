"""The host's tools, as an MCP server inside this process."""

from functools import partial

from claude_agent_sdk import McpServerConfig, SdkMcpTool, create_sdk_mcp_server

from ..session import Host, ToolError
from .turn import Json

SERVER = "wakeline"


def own_tools(host: Host) -> frozenset[str]:
    """Their names, as the model calls them."""
    return frozenset(f"mcp__{SERVER}__{tool.name}" for tool in host.tools)


def server(host: Host, marker: str) -> McpServerConfig:
    async def call(name: str, arguments: Json) -> Json:
        try:
            text, failed = await host.call(marker, name, arguments), False
        except ToolError as error:
            text, failed = str(error), True
        return {"content": [{"type": "text", "text": text}], "is_error": failed}

    tools: list[SdkMcpTool[Json]] = [
        SdkMcpTool(
            tool.name,
            tool.description,
            # The SDK takes a schema without these two for a table of Python types.
            {"type": "object", "properties": {}, **tool.schema},
            partial(call, tool.name),
        )
        for tool in host.tools
    ]
    # Without `alwaysLoad`, which the SDK's type lacks, the model would have to search for them.
    return {**create_sdk_mcp_server(SERVER, tools=tools), "alwaysLoad": True}  # type: ignore[return-value]
