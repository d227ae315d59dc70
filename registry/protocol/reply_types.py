"""Every reply is built from this base class and these field types.

The models read what any registry sends. The OpenAPI document promises what this one sends, which is more.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue

from ..bundle.fields import printable

SOMETIMES = object()  # In `Annotated`, it marks a field that this registry leaves out of some replies.


@dataclass(frozen=True)
class DocumentedAs:
    """In `Annotated`, DocumentedAs gives the narrower type that the OpenAPI document states for a field."""

    kind: Any

    def __get_pydantic_json_schema__(self, _schema: Any, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(TypeAdapter(self.kind).core_schema)


def _document_as_sent(schema: JsonSchemaValue, model: Any) -> None:
    """Make a reply's schema say what this registry sends. A default is only for reading other registries."""
    properties = schema["properties"]
    for name in model.omitted_fields:
        del properties[name]
    schema["required"] = [name for name in properties if SOMETIMES not in model.model_fields[name].metadata]
    for field in properties.values():
        field.pop("default", None)


class Reply(BaseModel):
    # Each is built at first use: a command reads few of them, and building all is a fifth of its start.
    model_config = ConfigDict(json_schema_extra=_document_as_sent, defer_build=True)

    omitted_fields: ClassVar[frozenset[str]] = frozenset()  # those that it inherits, but is never sent with


def _without_control_characters(value: Any) -> Any:
    return printable(value) if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(_without_control_characters)]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
