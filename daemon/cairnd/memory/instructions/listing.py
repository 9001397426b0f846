"""Lists the standing instructions."""

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import Result
from cairnd.memory.answers.models import Instruction, Reading
from cairnd.memory.answers.view import complete_view
from cairnd.memory.index.reads import Index
from cairnd.memory.instructions.standing import for_brief, instructions
from cairnd.memory.outside import Audience, own_folders

methods = Methods()


class ListedInstruction(Instruction):
    id: str
    file: str
    audience: Audience
    created: str | None
    fits: bool = Field(description="False when the brief has no room for it.")


class Instructions(Result):
    items: list[ListedInstruction] = Field(description="Where they disagree, the later one wins.")
    next_cursor: None = None
    folders: dict[str, str] = Field(description="Where `personal` and `global` records are kept.")


@methods.action("memory.instructions", writes=False)
async def list_instructions(call: Call, params: Reading) -> Instructions:
    """List the standing instructions that are in force, and those that wait for a person."""

    def read(index: Index) -> list[ListedInstruction]:
        unfit = {each.id for each in for_brief(index)[1]}
        return [
            ListedInstruction(
                **each.summary, **each.summary["instruction"], fits=each.id not in unfit
            )
            for each in instructions(index)
        ]

    view = await complete_view(call, params.root)
    folders = [] if params.team_only else own_folders(call.daemon.places, view.checkout.root)
    return Instructions(
        items=await view.read(read), folders={each.audience: each.path for each in folders}
    )
