"""Follows relations from one record."""

from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Unvalidated
from cairnd.memory.answers.models import OneRecord, Packet, Reading
from cairnd.memory.answers.packet import Choice, Draft
from cairnd.memory.answers.view import complete_view
from cairnd.memory.index.links import LINKS_TO, Links
from cairnd.memory.index.reads import Index, Json
from cairnd.memory.records.record import PREDICATES, Predicate

methods = Methods()


class Walk(OneRecord, Reading):
    depth: Annotated[int, Field(ge=0, le=100)] = 2
    predicates: list[Predicate] | None = None
    direction: Literal["both", "out", "in", "outgoing", "incoming"] = Field(
        default="both",
        description="`out` follows a record's own relations, and `in` those that point to it.",
    )
    links: bool = Field(
        default=False, description="Also follow notes' links and wikilinks, as `links-to`."
    )
    limit: Annotated[int, Field(ge=1, le=1000)] = 100


@methods.action("memory.graph", writes=False)
async def graph(call: Call, params: Walk) -> Unvalidated[Packet]:
    """Walk the relations around a record, nearest first. Each record's `via` is the path to it.

    What depends on a decision: `{"id": ..., "predicates": ["depends-on"], "direction": "in"}`.
    """
    view = await complete_view(call, params.root)
    draft = await view.read(partial(_walk, params))
    return await draft.packet(view, "graph", params.id, params.limit)


def _walk(params: Walk, index: Index) -> Draft:
    start = index.get(params.id)
    reached: dict[str, tuple[int, list[Json]]] = {start.id: (start.file_id, [])}
    waiting = [start.id]
    absent: set[str] = set()
    too_deep = f"More records lie beyond the depth of {params.depth}."
    too_many = f"More records are related; they were cut at the limit of {params.limit}."
    omissions: list[str] = []
    outgoing, incoming = (not params.direction.startswith(other) for other in ("in", "out"))
    predicates = [*(params.predicates or PREDICATES), LINKS_TO]
    links = Links(index.db, index.checkout_id) if params.links else None
    seen_links: dict[str, Json] = {}
    for record_id in waiting:
        file_id, via = reached[record_id]
        relations = index.relations([file_id] if outgoing else [], [record_id] if incoming else [])
        own_links = links.of(file_id, outgoing=outgoing, incoming=incoming) if links else []
        seen_links |= {link["id"]: link for link in own_links}
        for relation in relations + own_links:
            other = relation["target" if relation["record_id"] == record_id else "record_id"]
            if other in reached or relation["predicate"] not in predicates:
                continue
            if (other_file := index.file_of(other)) is None:
                absent.add(other)
            elif len(via) == params.depth or len(reached) == params.limit:
                omissions.append(too_deep if len(via) == params.depth else too_many)
                break
            else:
                reached[other] = other_file, [*via, relation]
                waiting.append(other)
    choices = [Choice(file_id, 1 / (1 + len(via)), via=via) for file_id, via in reached.values()]
    draft = Draft(index, choices)
    draft.relations += (
        link
        for link in seen_links.values()
        if {link["record_id"], link["target"]} <= reached.keys()
    )
    draft.omissions += dict.fromkeys(omissions)
    if absent:
        draft.omissions.append(
            f"Relations point to missing records: {', '.join(sorted(absent)[:20])}."
        )
    return draft
