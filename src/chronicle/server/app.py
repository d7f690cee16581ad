"""The MCP server: its tools, prompts and resources, on the official SDK."""

import os
import signal
import threading
import time
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import Annotated, Any

import anyio.to_thread
from mcp import types
from mcp.server.lowlevel.helper_types import ReadResourceContents
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ResourceError, ToolError
from msgspec.structs import replace
from pydantic import AnyUrl, Field

from chronicle import __version__
from chronicle.api.background import BackgroundSync
from chronicle.api.context import Viewer
from chronicle.errors import ChronicleError, NotFoundError, describe_error
from chronicle.render.text import escape_history
from chronicle.server import arguments, guidance, resources, roots, tools
from chronicle.server.tool import Call, ToolSpec
from chronicle.settings import Settings
from chronicle.text.encoding import replace_surrogates
from chronicle.text.masking import mask

_ADDED_BY_CLIENTS = {"wait_for_previous"}  # Gemini CLI puts it in every call.
_FIRST_SYNC_DELAY = 0.2  # In seconds. Lets the client's opening requests be answered first.

_reader: ContextVar[Viewer] = ContextVar("reader")  # The SDK gives a resource's function no context.


class ChronicleServer(MCPServer[Any]):
    """Lists and calls the tools itself, since the SDK's own schemas are neither flat nor small."""

    default_instructions = guidance.INSTRUCTIONS

    def __init__(self, settings: Settings, viewer: Viewer, tool_specs: Sequence[ToolSpec] | None = None) -> None:
        super().__init__(
            resources.SERVER_NAME, instructions=self.default_instructions, version=__version__, log_level=None
        )
        self.sync = BackgroundSync(settings)
        self._chronicle_settings = settings
        self._viewer = viewer
        self._roots = roots.ClientRoots()
        self._tools = {tool.name: tool for tool in (tools.all_tools() if tool_specs is None else tool_specs)}
        self._state: dict[str, Any] = {}
        self._started_at = time.time()
        self._add_prompts()
        self._add_resources()

    @cached_property
    def _schemas(self) -> dict[str, dict[str, Any]]:
        return {name: arguments.schema_of(tool.arguments) for name, tool in self._tools.items()}

    async def list_tools(self) -> list[types.Tool]:
        settings = self._chronicle_settings.reloaded()
        first_sync = threading.Timer(_FIRST_SYNC_DELAY, self.sync.start)
        first_sync.daemon = True
        first_sync.start()
        return [
            types.Tool(
                name=tool.name,
                title=tool.title,
                description=tool.summary,
                input_schema=arguments.for_listing(self._schemas[tool.name]),
                # A hint that has the protocol's default value is left out.
                annotations=types.ToolAnnotations(
                    read_only_hint=tool.read_only or None,
                    destructive_hint=None if tool.destructive or tool.read_only else False,
                    open_world_hint=tool.open_world(settings),
                ),
                _meta={"anthropic/alwaysLoad": True} if tool.always_load else None,
            )
            for tool in self._tools.values()
        ]

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> types.CallToolResult | types.InputRequiredResult:
        if name not in self._tools:
            raise ToolError(f"There is no tool {name!r}. Use one of: {', '.join(self._tools)}.")
        viewer = await self._identify_caller(context)
        if not isinstance(viewer, Viewer):
            return viewer
        try:
            text = await anyio.to_thread.run_sync(self._run, self._tools[name], arguments, viewer)
        except (ChronicleError, OSError) as error:
            raise ToolError(escape_history(mask(describe_error(error)))[:4000]) from error
        return types.CallToolResult(content=[types.TextContent(type="text", text=replace_surrogates(text))])

    async def read_resource(
        self, uri: AnyUrl | str, context: Context[Any, Any] | None = None
    ) -> Iterable[ReadResourceContents] | types.InputRequiredResult:
        viewer = await self._identify_caller(context)
        if not isinstance(viewer, Viewer):
            return viewer
        _reader.set(viewer)
        return await super().read_resource(uri, context)

    async def _identify_caller(self, context: Context[Any, Any] | None) -> Viewer | types.InputRequiredResult:
        meta = (context.request_context.meta if context else None) or {}
        # Codex identifies its conversation in each call. Claude Code does so once, in the server's environment.
        if session := meta.get("threadId") or meta.get("sessionId"):
            viewer = replace(self._viewer, session=replace_surrogates(str(session)))
        else:
            viewer = replace(self._viewer, session_given_at=self._started_at)
        # A caller of the hub has no folder, and its roots are on another machine.
        found = await self._roots.ask(context) if context and viewer.folder else []
        if not isinstance(found, list):
            return found
        return roots.in_roots(
            viewer, found or (roots.codex_workspaces(meta) if viewer.folder and not viewer.has_project else [])
        )

    def _run(self, tool: ToolSpec, sent: dict[str, Any], viewer: Viewer) -> str:
        schema = self._schemas[tool.name]
        given = {name: value for name, value in sent.items() if name in schema["properties"] and value is not None}
        given = tool.rewrite_arguments(given)
        call = self._new_call(viewer, frozenset(given))
        if unknown := sorted(sent.keys() - schema["properties"].keys() - _ADDED_BY_CLIENTS):
            call.notes.append(f"Ignored, since {tool.name} has no such argument: {', '.join(unknown)[:100]}.")
        try:
            text = tool.run(call, arguments.parse(tool.arguments, schema, given))
        except NotFoundError as error:
            raise NotFoundError("\n".join([str(error), *call.notes])) from error  # A note may say why.
        is_json = text.startswith(("{", "[")) and text.endswith(("}", "]"))
        return text if is_json else "\n".join([text, *map(escape_history, call.notes)])

    def _new_call(self, viewer: Viewer, given: frozenset[str] = frozenset()) -> Call:
        settings = self._chronicle_settings.reloaded()
        notes = [mask(str(problem))[:300] for problem in settings.problems]
        return Call(settings, viewer, self.sync.refresh, notes=notes, given=given, server_state=self._state)

    def _add_prompts(self) -> None:
        @self.prompt(title="Recall past work", description="Find what earlier conversations say about a topic.")
        def recall_past_work(topic: Annotated[str, Field(description="What to look for.")]) -> str:
            return guidance.recall_past_work(replace_surrogates(topic))

        self.prompt(title="Start a session", description="Pick up open work, and keep this conversation.")(
            guidance.start_session
        )

    def _add_resources(self) -> None:
        @self.resource("chronicle://capabilities", description="What this server offers.", mime_type="application/json")
        def capabilities() -> str:
            return resources.capabilities(self._new_call(_reader.get()), list(self._tools))

        @self.resource("chronicle://chats", description="The newest conversations.", mime_type="text/plain")
        def chats() -> str:
            try:
                return resources.conversations(self._new_call(_reader.get()))
            except ChronicleError as error:
                raise ResourceError(str(error)) from error


def serve_stdio(settings: Settings) -> None:
    # With Python's SIGINT handler, the SDK hangs while stdin is open. Exiting at once is safe: nothing is buffered.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    folder, session = os.getcwd(), os.environ.get("CLAUDE_CODE_SESSION_ID", "")
    server = ChronicleServer(settings, Viewer("agent", folder, session, has_project=roots.is_project(folder)))
    try:
        server.run()
    finally:
        server.sync.stop()


def serve_nothing() -> None:
    """Stand in for a server that the client already has. Exiting instead would be shown as a failure."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    MCPServer(resources.SERVER_NAME, version=__version__, log_level=None).run()
