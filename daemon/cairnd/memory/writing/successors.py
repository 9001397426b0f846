"""What a record's successor cites: the same code where it is now, and never what took its lines."""

from contextlib import closing

import anyio.to_thread
from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.models import OneRecord
from cairnd.memory.answers.view import View, complete_view
from cairnd.memory.evidence.citation import Citation
from cairnd.memory.evidence.references import FILE_TYPES
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.reads import StoredRecord
from cairnd.memory.records.record import NOT_APPLICABLE
from cairnd.memory.writing.anchors import SECONDS, Anchors
from cairnd.memory.writing.repinning import followed
from cairnd.rpc.errors import Conflict

methods = Methods()


class KeptSource(Result):
    type: str
    reference: str
    freshness: str


class LostSource(Result):
    reference: str
    guess: str | None = Field(description="Where it may be now. Only a person can tell.")

    def advice(self) -> str:
        if self.guess:
            return f"Not cited: {self.reference} was rewritten, and may be {self.guess} now."
        return f"Not cited: {self.reference} is gone."


class SuccessorSources(Result):
    kept: list[KeptSource]
    lost: list[LostSource] = Field(description="Code that is gone, or cannot be followed.")


@methods.action("memory.successor_sources", writes=False)
async def successor_sources(call: Call, params: OneRecord) -> SuccessorSources:
    """Say what `memory.supersede` would cite with `same_sources`, and what it would leave out."""
    view = await complete_view(call, params.root)
    return await sources_after(view, await view.read(lambda index: index.get(params.id)))


async def sources_after(view: View, record: StoredRecord) -> SuccessorSources:
    root, given = view.checkout.root, record.sources
    verdicts = await view.checkout.evidence.judge(map(Citation.of, given), SECONDS, thoroughly=True)

    def follow() -> SuccessorSources:
        kept, lost = [], []
        with Worktree(root, SECONDS) as tree, closing(Anchors(root)) as anchors:
            for source in given:
                kind, reference, guess = source["type"], source["reference"], None
                if reference == NOT_APPLICABLE:
                    continue
                if kind not in FILE_TYPES:  # Nobody has read the page or run the command again.
                    kept.append(KeptSource(type=kind, reference=reference, freshness="unknown"))
                    continue
                try:
                    pin = followed(tree, anchors, source, verdicts[Citation.of(source)])
                except Conflict as refusal:
                    pin, guess = {}, refusal.data["guess"]
                if now := pin.get("reference"):
                    kept.append(KeptSource(type=kind, reference=now, freshness="current"))
                else:
                    lost.append(LostSource(reference=reference, guess=guess))
        return SuccessorSources(kept=kept, lost=lost)

    return await anyio.to_thread.run_sync(follow)
