"""Turning search by meaning on and off."""

from pydantic import Field

from cairnd.feature.call import Call
from cairnd.feature.declare import Methods
from cairnd.feature.models import NoParams, Result
from cairnd.memory.watching.registry import Registry

methods = Methods()


class ModelState(Result):
    on: bool
    problem: str | None = Field(description="Why it does not work, though it is on.")


@methods.action("memory.reload_model", writes=True)
async def reload_model(call: Call, params: NoParams) -> ModelState:
    """Turn search by meaning on if the model's folder exists. If not, delete every vector."""
    registry = call.daemon.service(Registry)
    await registry.vectors.reload(checkout.id for checkout in registry.checkouts.values())
    return ModelState(on=registry.vectors.is_on, problem=registry.vectors.problem)
