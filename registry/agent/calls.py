"""What a tool is, and what it is given."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from ..bundle.errors import NotFound
from ..bundle.fields import excerpt
from ..bundle.jsonio import Json
from ..local import AppStore, ComfyUI, LocalApp, Output


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


@dataclass
class Call:
    store: AppStore
    comfyui: ComfyUI
    media_url: Callable[[Output], str]  # as this client can fetch it
    from_network: bool
    activity: str = "Working"

    def progress(self, activity: str, step: int = 0, steps: int | None = None) -> None:
        self.activity = f"{activity}: step {step} of {steps}" if steps else activity

    async def apps(self) -> list[LocalApp]:
        return [app for app in await asyncio.to_thread(self.store.apps) if not app.disabled]

    async def app(self, app_id: str) -> LocalApp:
        if (app := await asyncio.to_thread(self.store.get, app_id)).disabled:
            raise disabled(app)
        return app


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
