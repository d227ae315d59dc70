"""The models read what any registry sends. The OpenAPI document promises what this one sends, which is more."""

from dataclasses import dataclass
from typing import Any

from pydantic import GetJsonSchemaHandler, TypeAdapter
from pydantic.json_schema import JsonSchemaValue

SOMETIMES = object()  # in `Annotated`: a field that this registry leaves out of some replies


@dataclass(frozen=True)
class DocumentedAs:
    """In `Annotated`: the narrower type that the document states for a field."""

    kind: Any

    def __get_pydantic_json_schema__(self, _own: Any, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(TypeAdapter(self.kind).core_schema)


def always_sent(schema: JsonSchemaValue, model: Any) -> None:
    """For a reply's `json_schema_extra`: a default is for reading other registries, and this one sends the field."""
    schema["required"] = [name for name in schema["properties"] if SOMETIMES not in model.model_fields[name].metadata]
    for field in schema["properties"].values():
        field.pop("default", None)
