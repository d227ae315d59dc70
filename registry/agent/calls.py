"""What a tool is, and what it is given."""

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
from ..comfyui.account import Account
from ..comfyui.outputs import location
from ..local import AppStore, ComfyUI, LocalApp, Output
from ..local.runs import runner


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


@dataclass
class Call:
    store: AppStore
    comfyui: ComfyUI
    media_url: Callable[[Output], str]  # as this client can fetch it
    from_network: bool
    sign: Callable[[dict[str, str], str], str] | None = None  # if this server relays the files itself
    activity: str = "Working"
    run_id: str | None = None  # told with each progress message, for a client that gives up waiting
    to_preview: list[Output] = field(default_factory=list)

    @property
    def account(self) -> Account:
        """An agent spends credits only if the user has said that it may."""
        allowed = os.environ.get("COMFY_APPS_MCP_CREDITS", "").lower() in ("on", "1", "true", "yes")
        return Account.from_environment() if allowed else Account()

    @property
    def news(self) -> str:
        return f"{self.activity} (prompt_id {self.run_id})" if self.run_id else self.activity

    def link(self, output: Output, prompt_id: str) -> str:
        """Returns the address of one of a run's files."""
        if self.sign is None:
            return self.media_url(output)
        return f"{self.media_url(output)}&run={prompt_id}&signature={self.sign(location(output), prompt_id)}"

    def progress(self, activity: str, step: int = 0, steps: int | None = None) -> None:
        self.activity = f"{activity}: step {step} of {steps}" if steps else activity

    async def apps(self) -> list[LocalApp]:
        return [app for app in await asyncio.to_thread(self.store.apps) if not app.disabled]

    async def app(self, app_id: str) -> LocalApp:
        if (app := await asyncio.to_thread(self.store.get, app_id)).disabled:
            raise disabled(app)
        return app

    async def look_up(self, prompt_id: str, wait_for: Json | None = None) -> runner.Status:
        """A disabled app's run is not shown, under whichever app it is asked for."""
        app = None
        if app_id := (await runner.record_of(self.store, prompt_id)).app_id:
            with suppress(AppError):  # a removed app's outputs can still be bound
                app = await asyncio.to_thread(self.store.get, app_id)
        if app and app.disabled:
            raise no_such_run(prompt_id)
        return await runner.look_up(self.store, self.comfyui, prompt_id, wait_for, self.progress)


def no_such_run(prompt_id: str) -> NotFound:
    return NotFound(f"no app's run has the id {prompt_id}")


def disabled(app: LocalApp) -> NotFound:
    return NotFound(f'"{excerpt(app.name)}" is disabled for agents')


Handler = Callable[[Call, Any], Awaitable[Json]]
_H = TypeVar("_H", bound=Handler)


@dataclass(frozen=True)
class Tool:
    handler: Callable[..., Awaitable[Json]]
    arguments: type[Arguments]
    read_only: bool


@dataclass
class Tools:
    """A handler's name is the tool's, and its docstring is what the model reads."""

    by_name: dict[str, Tool] = field(default_factory=dict)

    def __call__(self, arguments: type[Arguments], read_only: bool = False) -> Callable[[_H], _H]:
        def register(handler: _H) -> _H:
            self.by_name[handler.__name__] = Tool(handler, arguments, read_only)
            return handler

        return register
