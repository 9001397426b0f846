"""Claims, sources and relations as a caller gives them, and as they are then written."""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import count
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from cairnd.feature.models import Params
from cairnd.memory.evidence.references import FILE_TYPES, is_url
from cairnd.memory.records.record import (
    EXECUTION_KEYS,
    NOT_APPLICABLE,
    Classification,
    ExecutionKey,
    Predicate,
    SourceType,
)
from cairnd.memory.records.rendering import Value, claim_line, remark_lines
from cairnd.memory.writing.anchors import Anchors
from cairnd.memory.writing.selections import Selection, selected_place
from cairnd.rpc.errors import InvalidParams, Refused
from cairnd.text.secrets import first_secret

DEFAULT_CONFIDENCE = 80

Entry = dict[str, Value]


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Name = Annotated[str, Field(pattern=r"^[\w][\w.+-]*$", max_length=120)]
Tag = Annotated[Text, AfterValidator(str.strip)]
ByAgent = Annotated[
    bool, Field(description="A model chose the words, so the rules for agents' instructions apply.")
]
Confidence = Annotated[int, Field(ge=0, le=100)]


class NewClaim(Params):
    text: Text
    classification: Annotated[
        Classification,
        BeforeValidator(lambda given: given.capitalize() if isinstance(given, str) else given),
    ] = "Fact"
    primary_source_id: str | None = Field(default=None, description="By default the first source.")
    retrieval_id: str | None = None
    confidence: Confidence | None = Field(default=None, description="By default the record's.")
    quotes: list[Annotated[Text, AfterValidator(str.strip), Field(max_length=2000)]] = Field(
        default=[],
        max_length=20,
        description="Lines or snippets of the cited code that show it. They make its `impact`"
        " surer, and by default it cites the source that has the first.",
    )


class NewSource(Params):
    reference: Text = Field(description="`path`, `path:12-30`, `path::symbol`, a URL or a command.")
    id: Name | None = None
    type: SourceType | None = None
    freshness: Text = "current"
    execution: dict[ExecutionKey, Text | int] = Field(default={})
    selection: Selection | None = Field(
        default=None,
        description="From an editor. The lines are cited where they are now, by name if they are"
        " one definition. If they cannot be found for certain, that is a `conflict`.",
    )


class NewRelation(Params):
    predicate: Predicate
    target: Text


def _from_text(model: Any, key: str) -> BeforeValidator:
    """Unlike a union, this reports a fault under the field's own name."""

    def as_object(given: object) -> object:
        return {key: given} if isinstance(given, str) else given

    return BeforeValidator(as_object, json_schema_input_type=str | model)


Claims = Annotated[
    list[Annotated[NewClaim, _from_text(NewClaim, "text")]], Field(min_length=1, max_length=500)
]
Sources = Annotated[
    list[Annotated[NewSource, _from_text(NewSource, "reference")]],
    Field(min_length=1, max_length=100),
]


def cites_files(sources: Sequence[Mapping[str, object]]) -> bool:
    return any(source["type"] in FILE_TYPES for source in sources)


def today() -> str:
    return date.today().isoformat()


def source_entries(anchors: Anchors, sources: Sequence[NewSource], taken: list[str]) -> list[Entry]:
    """Appends the new ids to `taken`."""
    entries: list[Entry] = []
    given = [source.id for source in sources]
    for source in sources:
        if source.id in taken:
            raise InvalidParams("sources", f"the id {source.id!r} is used twice")
        free = (f"source-{n}" for n in count(1) if f"source-{n}" not in [*taken, *given])
        taken.append(source.id or next(free))
        kind = source.type or ("url" if is_url(source.reference) else "repository")
        pinned = {"reference": source.reference, "revision": NOT_APPLICABLE}
        execution: dict[str, Any] = dict.fromkeys(EXECUTION_KEYS, NOT_APPLICABLE)
        if kind in FILE_TYPES:
            place = source.reference
            if source.selection:
                place = selected_place(anchors.root, place, source.selection)
            pinned = anchors.pin(place, "sources")
        elif kind == "command":
            execution["command"] = source.reference
        entries.append(
            {
                "id": taken[-1],
                "type": kind,
                "reference": pinned.pop("reference"),
                "retrieved": today(),
                "freshness": source.freshness,
                **pinned,
                "execution": execution | {str(key): said for key, said in source.execution.items()},
            }
        )
    return entries


def claim_lines(
    claims: Sequence[NewClaim], sources: Sequence[str], retrievals: Sequence[str], confidence: int
) -> list[str]:
    """A claim that names no source cites the first."""
    lines = []
    for claim in claims:
        source = claim.primary_source_id or next(iter(sources), "")
        if source not in sources:
            known = ", ".join(sources) or "none"
            raise InvalidParams("claims", f"there is no source {source!r}; the record has {known}")
        if claim.retrieval_id not in (None, "none", *retrievals):
            raise InvalidParams("claims", f"there is no retrieval {claim.retrieval_id!r}")
        sure = confidence if claim.confidence is None else claim.confidence
        lines.append(claim_line(claim.classification, claim.text, source, claim.retrieval_id, sure))
        lines += remark_lines(claim.quotes, None)
    return lines


def relation_entry(record_id: str, relation: NewRelation) -> Entry:
    own_id = f"{record_id}--{relation.predicate}--{relation.target}"
    return {"id": own_id, "predicate": relation.predicate, "target": relation.target}


def refuse_secrets(value: object, field: str = "") -> None:
    if isinstance(value, str) and (kind := first_secret(value)):
        advice = "records are committed with the code, so say where it is kept instead"
        raise Refused(f"{field} holds a secret ({kind}); {advice}", field=field)
    if isinstance(value, BaseModel | dict):
        for name, inner in dict(value).items():
            refuse_secrets(inner, field or name)
    elif isinstance(value, list):
        for inner in value:
            refuse_secrets(inner, field)
