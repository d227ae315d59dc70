"""This module says what a tool is, and what each call of one is given."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from ..bundle.errors import AppError, NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..comfyui.account import ComfyAccount
from ..comfyui.outputs import location
from ..local import AppStore, ComfyUI, LocalApp, Output
from ..local.runs import runner


# Each tool's arguments are a subclass of this. None has a docstring, since that would go into the tool's schema.
class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


@dataclass
class Call:
    """A Call is one call of a tool: the store and the ComfyUI that it uses, and what it is doing now."""

    store: AppStore
    comfyui: ComfyUI
    media_url: Callable[[Output], str]  # as this client can fetch it
    from_network: bool
    sign: Callable[[dict[str, str], str], str] | None = None  # if this server relays the files itself
    activity: str = "Working"
    run_id: str | None = None  # sent with each progress message, for a client that gives up waiting
    to_preview: list[Output] = field(default_factory=list)

    @property
    def account(self) -> ComfyAccount:
        """The account is empty unless the user has said that an agent may spend credits."""
        may_spend = os.environ.get("COMFY_APPS_MCP_CREDITS", "").lower() in ("on", "1", "true", "yes")
        return ComfyAccount.from_environment() if may_spend else ComfyAccount()

    @property
    def progress_message(self) -> str:
        if self.run_id:
            return f"{self.activity} (prompt_id {self.run_id})"
        return self.activity

    def progress(self, activity: str, step: int = 0, steps: int | None = None) -> None:
        """Note what the call is doing, for its next progress message."""
        self.activity = activity
        if steps:
            self.activity += f": step {step} of {steps}"

    def link(self, output: Output, prompt_id: str) -> str:
        """Return the address of one of a run's files."""
        url = self.media_url(output)
        if self.sign is None:
            return url
        return f"{url}&run={prompt_id}&signature={self.sign(location(output), prompt_id)}"

    async def apps(self) -> list[LocalApp]:
        """Return the apps that are not disabled for agents."""
        apps = await asyncio.to_thread(self.store.apps)
        return [app for app in apps if not app.disabled]

    async def app(self, app_id: str) -> LocalApp:
        """Return an app, unless it is disabled for agents."""
        app = await asyncio.to_thread(self.store.get, app_id)
        check_enabled(app)
        return app

    async def look_up(self, prompt_id: str, wait_for: Json | None = None) -> runner.RunStatus:
        """Return how a run stands. A disabled app's run is not shown, under whichever app it is asked for."""
        record = await runner.record_of(self.store, prompt_id)
        app = None
        if record.app_id:
            with suppress(AppError):  # a removed app's outputs can still be bound
                app = await asyncio.to_thread(self.store.get, record.app_id)
        if app and app.disabled:
            raise no_such_run(prompt_id)
        return await runner.look_up(self.store, self.comfyui, prompt_id, wait_for, self.progress)


def no_such_run(prompt_id: str) -> NotFound:
    return NotFound(f"no app's run has the id {prompt_id}")


def check_enabled(app: LocalApp) -> None:
    if app.disabled:
        raise NotFound(f'"{excerpt(app.name)}" is disabled for agents')


_Handler = TypeVar("_Handler", bound=Callable[[Call, Any], Awaitable[Json]])


@dataclass(frozen=True)
class Tool:
    """A Tool has its handler's name, and the handler's docstring is the description that the model reads."""

    handler: Callable[..., Awaitable[Json]]
    arguments: type[Arguments]
    read_only: bool
    destructive: bool


@dataclass
class Tools:
    """Tools collects the tools of one module."""

    by_name: dict[str, Tool] = field(default_factory=dict)

    def register(
        self, arguments: type[Arguments], read_only: bool = False, destructive: bool = False
    ) -> Callable[[_Handler], _Handler]:
        """Return a decorator that makes a function a tool."""

        def decorate(handler: _Handler) -> _Handler:
            self.by_name[handler.__name__] = Tool(handler, arguments, read_only, destructive)
            return handler

        return decorate
