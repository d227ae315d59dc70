"""How examples are addressed and arranged."""

from collections.abc import Sequence
from typing import Annotated, Any, Protocol, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from ..bundle.dependencies.samples import DIGEST
from ..bundle.errors import InvalidApp
from ..bundle.limits import MAX_EXAMPLES
from .openapi_types import DocumentedAs

Arrangement = list[list[str]]  # each is one example's id, or the ids of a before and an after


class _Shown(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def pair(self) -> str | None: ...


_T = TypeVar("_T", bound=_Shown)


def example_path(app_id: str, example_id: str, rendition: str = "") -> str:
    return f"/v1/apps/{app_id}/examples/{example_id}" + (rendition and f"/{rendition}")


def grouped(examples: Sequence[_T]) -> list[list[_T]]:
    """Each example alone, or a pair together."""
    found: list[list[_T]] = []
    for example in examples:
        if example.pair == "after" and found:
            found[-1].append(example)
        else:
            found.append([example])
    return found


def arrangement_of(examples: Sequence[_Shown]) -> Arrangement:
    return [[example.id for example in group] for group in grouped(examples)]


def with_added(arrangement: Arrangement, ids: list[str]) -> Arrangement:
    return check_arrangement(arrangement if ids in arrangement else [*arrangement, ids])


def check_arrangement(value: Any) -> Arrangement:
    if not isinstance(value, list) or not all(map(_is_one_or_a_pair, value)):
        raise InvalidApp("examples must be a list, each of one example's id or of a before's and an after's")
    check_count(sum(map(len, value)))
    return value


def check_count(count: int) -> None:
    if count > MAX_EXAMPLES:
        raise InvalidApp(f"an app can have {MAX_EXAMPLES} examples, of which a pair is two, and this makes {count}")


def _is_one_or_a_pair(ids: Any) -> bool:
    return isinstance(ids, list) and len(ids) in (1, 2) and all(isinstance(i, str) and DIGEST.fullmatch(i) for i in ids)


_Checked = Annotated[Arrangement, BeforeValidator(check_arrangement)]


class ExamplesBody(BaseModel):
    """Either all of an app's examples, or changes that leave its others alone."""

    examples: Annotated[Arrangement | None, BeforeValidator(check_arrangement), DocumentedAs(Arrangement)] = Field(
        default_factory=lambda: None,
        description="All, in order. Each is a list of one id, or of the ids of a before and an after.",
    )
    add: _Checked = Field(default=[], description="These go to the end.")
    remove: _Checked = []
    first: _Checked = Field(default=[], description="These move to the front, in this order.")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        if not self.model_fields_set or (self.examples is not None and (self.add or self.remove or self.first)):
            raise InvalidApp("send either examples, or some of add, remove and first")
        return self

    def applied_to(self, shown: Arrangement) -> Arrangement:
        if self.examples is not None:
            return self.examples
        kept = [ids for ids in shown if ids not in self.remove and ids not in self.add]
        everything = kept + self.add
        leading = [ids for ids in self.first if ids in everything]
        distinct = dict.fromkeys(tuple(ids) for ids in leading + everything)
        return check_arrangement([list(ids) for ids in distinct])
