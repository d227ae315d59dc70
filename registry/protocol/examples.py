"""An app's examples have addresses, and an arrangement: their order, and which are a before and an after."""

from collections.abc import Sequence
from typing import Annotated, Any, Protocol, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from ..bundle.errors import InvalidApp
from ..bundle.fields import DIGEST
from ..bundle.limits import MAX_EXAMPLES
from .reply_types import DocumentedAs

Arrangement = list[list[str]]  # each is one example's id, or the ids of a before and an after


class _Arranged(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def pair(self) -> str | None: ...


_Example = TypeVar("_Example", bound=_Arranged)


def example_path(app_id: str, example_id: str, rendition: str = "") -> str:
    path = f"/v1/apps/{app_id}/examples/{example_id}"
    return f"{path}/{rendition}" if rendition else path


def grouped(examples: Sequence[_Example]) -> list[list[_Example]]:
    """Return the examples in groups: each alone, or a before with its after."""
    groups: list[list[_Example]] = []
    for example in examples:
        if example.pair == "after" and groups:
            groups[-1].append(example)
        else:
            groups.append([example])
    return groups


def arrangement_of(examples: Sequence[_Arranged]) -> Arrangement:
    arrangement = []
    for group in grouped(examples):
        arrangement.append([example.id for example in group])
    return arrangement


def with_added(arrangement: Arrangement, ids: list[str]) -> Arrangement:
    """Return the arrangement with this group at its end, unless it has the group already."""
    if ids not in arrangement:
        arrangement = [*arrangement, ids]
    return check_arrangement(arrangement)


def check_arrangement(value: Any) -> Arrangement:
    if not isinstance(value, list) or not all(map(_is_one_or_a_pair, value)):
        raise InvalidApp("examples must be a list, each of one example's id or of a before's and an after's")
    check_count(sum(map(len, value)))
    return value


def check_count(count: int) -> None:
    if count > MAX_EXAMPLES:
        raise InvalidApp(f"an app can have {MAX_EXAMPLES} examples, of which a pair is two, and this makes {count}")


def _is_one_or_a_pair(ids: Any) -> bool:
    if not isinstance(ids, list) or len(ids) not in (1, 2):
        return False
    return all(isinstance(example_id, str) and DIGEST.fullmatch(example_id) for example_id in ids)


_CheckedArrangement = Annotated[Arrangement, BeforeValidator(check_arrangement)]


class ExamplesBody(BaseModel):
    """An ExamplesBody gives either all of an app's examples, or changes that leave its others alone."""

    examples: Annotated[Arrangement | None, BeforeValidator(check_arrangement), DocumentedAs(Arrangement)] = Field(
        default_factory=lambda: None,
        description="All, in order. Each is a list of one id, or of the ids of a before and an after.",
    )
    add: _CheckedArrangement = Field(default=[], description="These go to the end.")
    remove: _CheckedArrangement = []
    first: _CheckedArrangement = Field(default=[], description="These move to the front, in this order.")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        has_both = self.examples is not None and bool(self.add or self.remove or self.first)
        if has_both or not self.model_fields_set:
            raise InvalidApp("send either examples, or some of add, remove and first")
        return self

    def applied_to(self, shown: Arrangement) -> Arrangement:
        """Return the arrangement that this request makes of the one that is shown."""
        if self.examples is not None:
            return self.examples
        kept = [ids for ids in shown if ids not in self.remove and ids not in self.add]
        everything = kept + self.add
        leading = [ids for ids in self.first if ids in everything]
        distinct = dict.fromkeys(tuple(ids) for ids in leading + everything)
        return check_arrangement([list(ids) for ids in distinct])
