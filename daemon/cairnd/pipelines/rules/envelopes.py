"""The JSON object that ends an agent's reply. One model validates it and gives its example."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from cairnd.pipelines.rules.definitions import CustomField, EnvelopeKind, without_nulls
from cairnd.pipelines.rules.excerpts import head
from cairnd.rpc.storable import TooDeep, Unstorable, require_storable

# The envelope ends the reply, so only the reply's end is searched.
SEARCHED_CHARS = 512 * 1024
# An envelope travels inside requests, whose own nesting is limited.
MAX_DEPTH = 24


def _text(example: str) -> Any:
    return Field(default="", examples=[example])


def _texts(example: str) -> Any:
    return Field(default=[], examples=[[example]])


class Envelope(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    status: Literal["success", "fail"] = Field(
        examples=["success"], description='"success", or "fail" if you could not do the work'
    )
    summary: str = _text("What you did, in a sentence or two")
    artifacts: list[str] = _texts("path/of/a/file/that/you/produced")
    notes_for_next_agent: str = _text("What the next phase needs to know")


class PlanEnvelope(Envelope):
    commit_message: str = _text("A commit subject for the planned change")


class BuildEnvelope(Envelope):
    changed_files: list[str] = _texts("path/of/each/file/added/edited/or/deleted")
    commit_message: str = _text("A commit subject for the change")


class ScoutEnvelope(Envelope):
    findings: list[str] = _texts("One finding, with the file and line that show it")


class Finding(BaseModel):
    model_config = ConfigDict(extra="allow", strict=True)

    requirement: str = ""
    # A finding that does not say it is met cannot back an approval.
    met: bool = False
    evidence: str = ""


class ReviewEnvelope(Envelope):
    approved: bool = Field(
        examples=[True], description="true only if every finding is met and nothing blocks"
    )
    findings: list[Finding] = Field(
        default=[],
        examples=[[{"requirement": "What was asked for", "met": True, "evidence": "Where"}]],
    )
    blocking: list[str] = Field(
        default=[], examples=[[]], description="one text for each problem that must be fixed"
    )


class DocumentEnvelope(Envelope):
    document_path: str = _text("path/of/the/document")
    documented_files: list[str] = _texts("path/of/a/file/that/it/describes")


KINDS: dict[EnvelopeKind, type[Envelope]] = {
    "generic": Envelope,
    "plan": PlanEnvelope,
    "build": BuildEnvelope,
    "scout": ScoutEnvelope,
    "review": ReviewEnvelope,
    "document": DocumentEnvelope,
}
_CUSTOM_TYPES: dict[str, tuple[Any, Any]] = {
    "string": (str, "text"),
    "number": (int | float, 0),
    "boolean": (bool, False),
    "string[]": (list[str], ["text"]),
}


def envelope_model(kind: EnvelopeKind, custom: Sequence[CustomField] = ()) -> type[Envelope]:
    base = KINDS[kind]
    fields: dict[str, Any] = {}
    for number, field in enumerate(custom):
        if field.name in base.model_fields:
            continue
        annotation, example = _CUSTOM_TYPES[field.type]
        # The user's name is an alias, so that `json` or `_id` cannot clash with pydantic's own.
        fields[f"custom_{number}"] = (
            annotation if field.required else annotation | None,
            Field(
                ... if field.required else None,
                alias=field.name,
                examples=[example],
                description=field.description or None,
            ),
        )
    return create_model(base.__name__, __base__=base, **fields) if fields else base


def field_names(model: type[Envelope]) -> list[str]:
    return [field.alias or name for name, field in model.model_fields.items()]


def instructions(model: type[Envelope]) -> str:
    """The part of a prompt that tells an agent how to end its reply."""
    example, notes = {}, []
    for name, field in zip(field_names(model), model.model_fields.values(), strict=True):
        example[name] = (field.examples or [None])[0]
        remarks = ["required"] if field.is_required() else []
        remarks += [field.description] if field.description else []
        if remarks:
            notes.append(f"- `{name}`: {'; '.join(remarks)}")
    return (
        "End your reply with one JSON object of this shape. "
        "Paths are relative to your working directory.\n\n"
        f"```json\n{json.dumps(example, indent=2, ensure_ascii=False)}\n```\n\n" + "\n".join(notes)
    )


@dataclass(frozen=True)
class Reading:
    """What a reply held. With a fault, `payload` is as much of it as is worth storing."""

    payload: dict[str, Any]
    fault: str | None = None


def read_envelope(reply: str, model: type[Envelope]) -> Reading:
    # Some commands echo their prompt, whose example must not pass for the answer.
    own_words = reply[-SEARCHED_CHARS:].rpartition(instructions(model))[2]
    try:
        found = _last_object(own_words)
    except ValueError as fault:
        return Reading({"reply": reply}, head(str(fault)))
    try:
        return Reading(model.model_validate(without_nulls(found)).model_dump(by_alias=True))
    except ValidationError as error:
        faults = [f"`{'.'.join(map(str, each['loc']))}`: {each['msg']}" for each in error.errors()]
        return Reading(found, head("; ".join(faults[:10])))


_OBJECT_START = re.compile(r"""\{\s*["']""")
_DECODER = json.JSONDecoder(strict=False)
_MOST_BROKEN_OBJECTS = 2000


def _last_object(text: str) -> dict[str, Any]:
    found: dict[str, Any] | None = None
    broken: str | None = None
    position = failures = 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = _DECODER.raw_decode(text, start.start())
        except RecursionError:
            raise ValueError("the JSON object is nested too deeply") from None
        except json.JSONDecodeError as error:
            position = max(error.pos, start.end())
            failures += 1
            if failures > _MOST_BROKEN_OBJECTS:
                raise ValueError("the reply holds too much broken JSON to search") from None
            # Braces in prose or code are no envelope. A broken envelope must not let an earlier
            # draft, or an object inside itself, pass as the answer.
            if re.search(r"""["']status["']""", text[start.start() : position + 200]):
                line = text.count("\n", start.start(), error.pos) + 1
                broken = f"the JSON object does not parse, in its line {line}: {error.msg}"
        else:
            if found and "status" in found:
                broken = None
    if broken or found is None:
        raise ValueError(broken or "the reply holds no JSON object")
    _require_sendable(found)
    return found


def _require_sendable(found: dict[str, Any]) -> None:
    """An envelope comes back in the runner's next request, so it must be fit for one."""
    try:
        require_storable(found, MAX_DEPTH)
    except TooDeep:
        raise ValueError("the JSON object is nested too deeply") from None
    except Unstorable as error:
        place = f"`{error.place}`" if error.path else "the JSON object"
        raise ValueError(f"{place}: {error.fault}") from None
