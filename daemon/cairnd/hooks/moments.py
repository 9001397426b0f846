"""Decides what to answer at each moment of an agent's work."""

import json
import logging
import os
import re
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import anyio
import anyio.to_thread
from pydantic import Field

from cairn_agents import HOOKED
from cairn_common.checkouts import nearest_checkout
from cairn_common.wording import counted
from cairnd import limits
from cairnd.feature.call import Call
from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.feature.tally import Tally
from cairnd.feature.tool_rules import AgentToolCall, RuleOpinion, ToolRules
from cairnd.hooks import instructions, messages, opened_notes, stats
from cairnd.hooks.agent_process import agent_behind, has_our_tools, is_in_pipeline
from cairnd.hooks.conversations import Change, Context, Conversation, Conversations, store
from cairnd.hooks.dead_lines import After, DeadLines, root_without_memory
from cairnd.hooks.edits import Edit, Edits
from cairnd.hooks.own_calls import OwnCall, OwnCalls
from cairnd.hooks.reminder import Reminders
from cairnd.hooks.staleness import StaleWatch
from cairnd.hooks.uses import count_uses
from cairnd.hooks.wording import Message, name, quoted
from cairnd.memory.answers.models import Reading
from cairnd.memory.answers.view import View, complete_view, quick_view
from cairnd.memory.evidence.service import Evidence
from cairnd.memory.files import relative_inside, signature_of
from cairnd.memory.index.reads import Index
from cairnd.memory.instructions.typed import LONGEST_PROMPT, Talk, TypedWords, typed_part
from cairnd.memory.layout import MEMORY
from cairnd.memory.watching.finding import find_memory
from cairnd.memory.watching.registry import Registry
from cairnd.rpc.errors import RpcError
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.errors import StorageError
from cairnd.text.tool_calls import READ_TOOLS, WRITE_TOOLS, ToolUse, read_tool_call

MOST_FILES = 8
MOST_NAMED_AT_STOP = 3
STORE_SECONDS = 0.05

methods = Methods()
log = logging.getLogger(__name__)

Name = Annotated[str, Field(max_length=200)]
Moment = Literal[
    "start", "compact", "prompt", "before_tool", "asking", "after_tool", "tool_failed", "stop"
]


class HookEvent(Params):
    agent: Annotated[str, Field(min_length=1, max_length=200, description="Such as `codex`.")]
    moment: Moment = Field(
        description="At `asking`, the agent is about to ask its user about a tool call."
        " `compact` and `tool_failed` take no text: what is due comes with a later event."
    )
    conversation: Annotated[Name, Field(description="The agent's own id for it.")]
    subagent: Name = ""
    cwd: Annotated[str, Field(pattern="^/", max_length=4096)]
    workspace: list[Annotated[str, Field(pattern="^/", max_length=4096)]] = Field(
        default=[], description="The folders that an editor has open. Each gets its brief."
    )
    source: Annotated[Name, Field(description="Of a start, such as `resume` or `compact`.")] = ""
    prompt: str = ""
    tool: Annotated[Name, Field(description="As the agent names it.")] = ""
    input: dict[str, Any] = Field(default={}, description="The tool's arguments.")
    call_id: Annotated[Name, Field(description="Ties a call's two moments together.")] = ""
    can_ask: Annotated[bool, Field(description="If false, an `ask` rule denies.")] = False
    can_send_back: Annotated[bool, Field(description="If true, a stop may get `context`.")] = False
    takes_text: Annotated[bool, Field(description="If false, a start gets no `context`.")] = True
    wait_ms: Annotated[int, Field(ge=0, le=60_000, description="Then it gives what it has.")] = 1500
    sent_at: Annotated[
        float | None, Field(description="In Unix time. `wait_ms` counts from then.")
    ] = None
    team_only: bool = Field(default=False, description="As if there were no personal memory.")


class HookAnswer(RuleOpinion):
    context: Annotated[str | None, Field(description="Text for the model.")] = None
    notice: Annotated[str | None, Field(description="One line for the user.")] = None


class ForBrief(Reading):
    pass


class Brief(Result):
    text: str
    notice: Annotated[str | None, Field(description="For the user: what it lacks, and why.")]


class Hooks:
    """The feature's state."""

    def __init__(self, daemon: Daemon) -> None:
        self.conversations = Conversations()
        self.dead_lines = DeadLines(daemon)
        self.edits = Edits()
        # For `daemon.status`: how many were answered, and how many lacked time for what.
        self.counts: Counter[str] = Counter()
        self._daemon = daemon
        self._watches: dict[Evidence, StaleWatch] = {}
        # Kept until a setting changes, since reading them is a tenth of a hook's work.
        self._switched_off: set[str] | None = None
        daemon.hub.listen("settings", self._forget_switches)

    async def switched_off(self) -> set[str]:
        if (switches := self._switched_off) is None:
            with self._daemon.hub.next_on("settings") as changed:
                switches = await self._daemon.database.read(_switched_off)
            self._switched_off = None if changed.is_set() else switches
        return switches

    def _forget_switches(self, _topic: str, _data: object) -> None:
        self._switched_off = None

    def watch(self, evidence: Evidence) -> StaleWatch:
        if evidence not in self._watches:
            self._watches[evidence] = StaleWatch(self._daemon, evidence)
        return self._watches[evidence]

    async def drop_unused(self, _daemon: Daemon) -> None:
        self._watches = {key: each for key, each in self._watches.items() if not key.is_closed}


@methods.action("hooks.brief", writes=False)
async def brief(call: Call, params: ForBrief) -> Brief:
    """The text that an agent is given when it starts, with every source checked."""
    view = await complete_view(call, params.root)
    watch = call.daemon.service(Hooks).watch(view.checkout.evidence)
    view.checkout.evidence.doubt_the_stale(however_slow=True)
    # The watch follows the whole index, also when the brief is of the team's part alone.
    await watch.refresh(await complete_view(replace(call, params=None), params.root))
    await watch.wait_until_complete()
    orders = await view.read(partial(instructions.general, Context()))
    texts = [orders.text()] if orders.entries else []
    texts.append((await messages.brief(view, watch, call.daemon.service(Registry))).text())
    if dead_lines := await call.daemon.service(Hooks).dead_lines.for_brief(view.checkout.root):
        texts.append(dead_lines)
    return Brief(text="\n".join(texts), notice=await view.read(instructions.warning))


@methods.action("hooks.handle", writes=True)
async def handle(call: Call, params: HookEvent) -> HookAnswer:
    """Answer one event of an agent: with text for its model, a line for its user, or a decision.

    A record is given once to a conversation, so a repeated call gets less. Outside a checkout with
    a memory, only permission rules apply, and the notice of dead lines in instruction files.
    """
    call.committed = True  # A receipt would keep records' text.
    # Nobody waits any more for the answer to a call that was held up on its way.
    delay = max(time.time() - params.sent_at, 0) if params.sent_at else 0
    deadline = anyio.current_time() + params.wait_ms / 1000 - delay
    hooks = call.daemon.service(Hooks)
    switched_off = await hooks.switched_off()
    conversation = hooks.conversations.get(params.agent, params.conversation)
    turn = Turn(call, params, conversation, switched_off)
    if turn.home and (agent := HOOKED.get(params.agent)):
        with suppress(OSError):
            Path(agent.run_note(call.daemon.places.home_name)).touch(0o600)
    talk = await turn.note_words()
    opinion = await turn.opinion()
    wants_memory = turn.places and params.moment != "asking" and opinion.effect != "deny"
    deed = turn.note_course(opinion)
    if wants_memory and not turn.is_double:
        try:
            await turn.take(deadline)
            await turn.remind_to_keep(deed)
        except (RpcError, StorageError):
            pass
        except Exception:  # The rules' opinion must still reach the agent.
            log.exception("a hook in %s failed", params.cwd)
    if not (turn.home or turn.is_double) and opinion.effect != "deny":
        with anyio.CancelScope(deadline=deadline), suppress(RpcError, StorageError):
            await turn.tell_dead_lines(None)
    hooks.counts.update(["answered", *turn.shortfalls])
    context = "\n".join([*(message.text() for _, message in turn.messages), *turn.dead_lines])
    notices = [*filter(None, [turn.notice])]
    if talk and not params.subagent and params.moment in ("prompt", "after_tool", "stop"):
        notices, talk.notices = [*talk.notices, *notices], []
    return HookAnswer(**dict(opinion), context=context or None, notice="\n".join(notices) or None)


def _switched_off(db: Snapshot) -> set[str]:
    sql = "SELECT key FROM app_settings WHERE key > 'hooks.' AND key < 'hooks/' AND value = 'false'"
    return {key.removeprefix("hooks.") for key in db.column(sql)}


@dataclass
class Turn:
    """The handling of one event."""

    call: Call
    event: HookEvent
    conversation: Conversation
    switched_off: set[str]
    # Each with its checkout.
    messages: list[tuple[str, Message]] = field(default_factory=list)
    dead_lines: list[str] = field(default_factory=list)
    notice: str | None = None
    shortfalls: set[str] = field(default_factory=set)
    may_send_back: bool = False
    # Work that the agent should not wait for, or share the processor and the disk with.
    afterwards: list[Callable[[], Coroutine[Any, Any, None]]] = field(default_factory=list)

    def __post_init__(self) -> None:
        event = self.event
        self.use: ToolUse = read_tool_call(event.tool, event.input, event.cwd, event.agent)
        self.call_key = event.call_id or json.dumps([event.subagent, event.tool, event.input])
        content = event.source, event.prompt, self.call_key, event.can_send_back
        self.is_double = self.conversation.is_double(
            event.subagent, event.moment, event.call_id, content
        )
        self.author = self.conversation.key, event.subagent
        self.edits = self.call.daemon.service(Hooks).edits
        self.tally = self.call.daemon.service(Tally)
        self.registry = self.call.daemon.service(Registry)
        self.home = _memory_root(event.cwd) or self._own_memory_root()
        self.workspace = [*filter(None, map(_memory_root, event.workspace[:MOST_FILES]))]
        # By checkout: the files that the call is known to edit.
        self.edited: dict[str, list[str]] = {}
        self.places = self._places()

    def _own_memory_root(self) -> str | None:
        """Where the team has no memory, the user may have one."""
        if self.event.team_only:
            return None
        with suppress(RpcError):
            root = self.registry.root_of(self.event.cwd)
            if any(os.path.lexists(each.path) for each in self.registry.outside_folders(root)()):
                return root
        return None

    def _root_of(self, path: str) -> str | None:
        is_at_home = self.home and nearest_checkout(path) == self.home
        return self.home if is_at_home else _memory_root(path)

    def _places(self) -> dict[str, list[str]]:
        """The checkouts with a memory that the event is about, with the files that it names."""
        places: dict[str, list[str]] = {self.home: []} if self.home else {}
        commands = self.use.command_line.commands if self.use.command_line else []
        folders = dict.fromkeys(f for each in commands for f in (each.folder, *each.other_folders))
        folders.pop(self.event.cwd, None)
        for root in (*self.workspace, *map(_memory_root, [*folders][:MOST_FILES])):
            if root:
                places.setdefault(root, [])
        for file in self.use.files()[:MOST_FILES]:
            real = os.path.realpath(os.path.join(self.event.cwd, file.path))
            if (root := self._root_of(real)) and (path := relative_inside(root, real)):
                places[root] = list(dict.fromkeys([*places.get(root, ()), path]))
                if file.access == "edit":
                    self.edited.setdefault(root, []).append(path)
        if self.event.moment == "stop":
            roots = [*self.conversation.made_stale, *(c.root for c in self.conversation.changes)]
            # A worktree may be gone by now, and its path then belongs to the checkout around it.
            places |= {root: [] for root in roots if self._root_of(root) == root}
        return places

    @property
    def context(self) -> Context:
        return self.conversation.contexts.setdefault(self.event.subagent, Context())

    @property
    def takes_text(self) -> bool:
        moment = self.event.moment
        return moment in ("prompt", "after_tool") or (moment == "start" and self.event.takes_text)

    def is_on(self, switch: str) -> bool:
        return switch not in self.switched_off

    async def note_words(self) -> Talk | None:
        """Keep what the user typed, since only that can become an instruction without a person."""
        event = self.event
        if not (root := self.home or nearest_checkout(event.cwd)):
            return None
        typed = self.call.daemon.service(TypedWords)
        talk = typed.heard_from(self.conversation.key, event.agent, root)
        if event.moment == "prompt" and not (event.subagent or self.is_double):
            talk.prompts.append(typed_part(event.prompt[:LONGEST_PROMPT]))
        if event.moment == "before_tool" and isinstance(title := event.input.get("title"), str):
            talk.title_in_call = title
            if await anyio.to_thread.run_sync(_is_run_by_pipeline, self.call.peer.pid):
                talk.prompts.clear()  # They were put together from records and agents' replies.
        return talk

    def note_course(self, opinion: RuleOpinion) -> str | None:
        """What the user has done to the agent's work, if this event shows it."""
        event, agent = self.event, HOOKED.get(self.event.agent)
        if not self.home or self.is_double:
            return None
        command = self.use.command_line.text if self.use.command_line else ""
        calls_cairn = event.moment in ("before_tool", "asking") and "cairn" in command
        self.tally.note_agent(self.home, event.agent, calls_cairn)
        # That a call never ends means nothing if a rule denied it, or if no hook follows its tool.
        is_followed = not (event.tool and agent) or (
            agent and re.match(agent.after_tools(), event.tool)
        )
        if event.subagent or opinion.effect == "deny" or not is_followed:
            return None
        return self.conversation.course.follow(event.moment, repr((event.tool, event.input)))

    async def remind_to_keep(self, deed: str | None) -> None:
        event, course, line = self.event, self.conversation.course, None
        if event.subagent or not (self.home and self.is_on("reminder")):
            return
        if event.moment in ("start", "prompt"):
            reminders = self.call.daemon.service(Reminders)
            project = project_or_folder(self.home) or self.home
            if event.moment == "start" or not course.has_begun:
                course.has_begun = True
                reminders.prepare(project)
            typed = typed_part(event.prompt[:LONGEST_PROMPT])
            line = await reminders.for_prompt(project, event.conversation, course, typed, deed)
        elif deed:
            line = course.remind(deed)
        # A pipeline's prompts are not the user's words.
        if line and not await anyio.to_thread.run_sync(_is_run_by_pipeline, self.call.peer.pid):
            message = Message(0, opening=f"<cairn-memory>\n{line}")
            self._give(self.home, message, "reminder", even_if_empty=True)

    async def opinion(self) -> RuleOpinion:
        event = self.event
        if event.moment not in ("before_tool", "asking") or not event.tool:
            return RuleOpinion()
        ruled = await self._rules_opinion() if self.is_on("rules") else RuleOpinion()
        own = await self._opinion_on_own_tool() if ruled.effect != "deny" else ruled
        # Of the two, the stricter holds.
        return min(ruled, own, key=lambda each: ["deny", "ask", "allow", None].index(each.effect))

    async def _opinion_on_own_tool(self) -> RuleOpinion:
        event, daemon = self.event, self.call.daemon
        if not ((agent := HOOKED.get(event.agent)) and (tool := agent.own_tool(event.tool))):
            return RuleOpinion()
        await self.conversation.load(daemon)
        home = None if self.home == self.registry.nowhere else self.home
        own = OwnCall.of(tool, event.input, event.call_id, event.cwd, home)
        own.follow_records(self.conversation.made_stale)
        if not agent.is_editor:  # Whose hooks and servers have different parents.
            await anyio.to_thread.run_sync(own.find_agent, agent, self.call.peer.pid)
        if event.moment == "before_tool" and not self.is_double:
            daemon.service(OwnCalls).announce(own)
        return own.opinion(agent, event.moment, agent.approval(daemon.places.home_name))

    async def _rules_opinion(self) -> RuleOpinion:
        event = self.event
        asked = AgentToolCall(
            **event.model_dump(include=set(AgentToolCall.model_fields)),
            about_to_ask=event.moment == "asking",
        )
        return await self.call.daemon.service(ToolRules).judge(asked, self.use, not self.is_double)

    async def take(self, deadline: float) -> None:
        """What is ready by the deadline is given. The rest stays due, for a later event."""
        event, conversation = self.event, self.conversation
        await conversation.load(self.call.daemon)
        is_anew = event.moment == "start" and event.source in ("compact", "clear")
        if is_anew or event.moment == "compact":
            conversation.contexts[event.subagent] = Context()
        if event.moment == "prompt" and not event.subagent:  # A turn may end without a stop.
            conversation.changes = [each for each in conversation.changes if not each.runs_on]
        if event.moment in ("after_tool", "tool_failed"):
            self._note_changes(conversation.end_call(self.call_key))
            # What it made stale is yet to be found, so it lasts until this hook has looked.
            self.edits.end(self.author, self.call_key, time.monotonic() + event.wait_ms / 1000)
        may_send_back = event.moment == "stop" and not conversation.is_sent_back
        self.may_send_back = may_send_back and event.can_send_back and self.is_on("send_back")
        conversation.is_sent_back &= event.moment != "stop"
        try:
            if event.moment not in ("compact", "tool_failed"):
                with anyio.CancelScope(deadline=deadline) as in_time:
                    async with conversation.lock:
                        for root, paths in self.places.items():
                            await self._answer(root, paths)
                        for root in self.places:
                            await self.tell_dead_lines(root)
                if in_time.cancelled_caught:
                    self.shortfalls.add("past_deadline")
                elif event.moment == "after_tool":
                    self.edits.end(self.author, self.call_key, time.monotonic())
                conversation.last_look = time.monotonic()
        finally:
            if event.moment == "before_tool" and self.use.tool not in READ_TOOLS:
                conversation.begin_call(self.call_key)
                for root, paths in self.edited.items():
                    self.edits.begin(self.author, self.call_key, root, paths)
            await self._store()
            for work in self.afterwards:
                self.call.daemon.tasks.start_soon(work)

    async def tell_dead_lines(self, with_memory: str | None) -> None:
        """In that checkout, or else in the one without a memory that the agent works in."""
        event = self.event
        if event.moment not in ("start", "prompt", "after_tool") or not self.is_on("mentions"):
            return
        if (root := with_memory or root_without_memory(event.cwd)) is None:
            return
        dead_lines = self.call.daemon.service(Hooks).dead_lines
        if not self.takes_text:
            dead_lines.prepare(root)
            return
        after: After = "waiting"
        if event.moment == "after_tool":
            after = "reading" if self.use.tool in READ_TOOLS else "edit"
        files = [os.path.join(event.cwd, file.path) for file in self.use.files()[:MOST_FILES]]
        paths = [
            relative_inside(root, os.path.realpath(path)) or "" for path in (event.cwd, *files)
        ]
        context = self.context if os.path.isdir(f"{root}/{MEMORY}") else None
        if text := await dead_lines.news(root, event.agent, paths, context, after):
            self.dead_lines.append(text)
            stats.note_given(self.tally, root, "dead lines", event.agent, 0, text)

    def _note_changes(self, began: float) -> None:
        use = self.use
        # An editing tool changes only the files that it names. Others' edits are not its doing.
        is_exact = use.tool in WRITE_TOOLS and bool(use.paths) and len(use.files()) <= MOST_FILES
        line, changes = use.command_line, self.conversation.changes
        for root, paths in self.places.items():
            if use.tool in READ_TOOLS or (is_exact and not paths):
                continue
            named = self.edited.get(root, [])
            change = Change(self.event.subagent, root, paths if is_exact else [], began, named)
            if line and line.brings_in_other_work():
                changes += [replace(change, paths=named)] if named else []
                change.is_own = False
            changes.append(change)
            if line and line.runs_on:
                changes.append(replace(change, runs_on=True))

    async def _answer(self, root: str, paths: list[str]) -> None:
        moment, conversation = self.event.moment, self.conversation
        # Only these: one that ends from now on may have changed files that this turn does not see.
        changes = [change for change in conversation.changes if change.root == root]
        whole = view = await quick_view(self.call, root, limits.HOOK_INDEX_SECONDS, near=paths)
        if self.event.team_only:
            for_team = replace(self.call, params=Reading(root=root, team_only=True))
            view = await quick_view(for_team, root, limits.HOOK_INDEX_SECONDS, near=paths)
        if moment in ("start", "stop") and self.is_on("prompt"):  # A prompt comes next.
            view.checkout.vectors.warm_up(view.checkout.id)
        watch = self.call.daemon.service(Hooks).watch(view.checkout.evidence)
        takes_text = self.takes_text
        if takes_text and self.is_on("brief") and root in (self.home, *self.workspace):
            self._give(
                root, await view.read(partial(instructions.general, self.context)), "instructions"
            )
        if takes_text and self.is_on("file") and paths:
            self._give(
                root,
                await view.read(partial(instructions.for_files, paths, self.context)),
                "instructions",
            )
        lacks_brief = root in self.workspace and root not in self.context.briefed
        lacks_brief |= root == self.home and not self.context.is_briefed
        wants_brief = takes_text and lacks_brief and self.is_on("brief")
        # A brief is given once, so in a new worktree it waits until the records are in.
        wants_brief &= view.checkout.is_complete
        if wants_brief or (moment == "stop" and conversation.made_stale.get(root)):
            view.checkout.evidence.doubt_the_stale()
        await watch.refresh(whole, paths)
        if view.unfinished:
            self.shortfalls.add("index_behind")
        if not watch.is_complete:
            self.shortfalls.add("sources_unchecked")
        view = replace(view, is_for_hook=True, reader=self.event.agent)
        if wants_brief:
            self._give(
                root, await messages.brief(view, watch, self.registry), "brief", even_if_empty=True
            )
            if not self.event.subagent:
                self.notice = await view.read(instructions.warning)
            self.context.is_briefed = True
            self._count_stale(view, [*watch.stale_files()], watch.is_complete)
            self.context.briefed.append(root)
        if moment == "stop":
            await self._note_stale(view, watch, changes)
            await self._remind(view, watch)
        elif takes_text:
            own = [change for change in changes if change.subagent == self.event.subagent]
            notice = await self._give_notice(view, watch, own)
            if moment == "prompt" and self.is_on("prompt"):
                message, meaning = await messages.for_prompt(view, self.event.prompt, self.context)
                self._give(root, message, "prompt")
                if meaning == "unavailable":
                    self.shortfalls.add("without_model")
            elif paths and self.is_on("file"):
                await self._give_claims(view, watch, paths, notice)
            if moment == "after_tool" and root == self.home and self.is_on("file"):
                await self._give_dead_mentions(view)

    async def _note_stale(
        self, view: View, watch: StaleWatch, changes: list[Change]
    ) -> Message | None:
        """Settles the changes, and returns the notice of what they made stale."""
        root, context, message = watch.root, self.context, None
        unsettled = [each for each in changes if watch.is_searching(each.began, each.paths)]
        # Of calls that see the same change, the last in this order is the likeliest cause.
        turned = {
            file_id: (since, change.is_own)
            for change in sorted(changes, key=lambda each: (not each.runs_on, each.is_own))
            for file_id, since in watch.stale_files(
                change.began, change.paths, but=self._others_edits(change)
            ).items()
            if context.noticed.get((root, file_id)) != since
        }
        if turned:
            own = [file_id for file_id, (_, is_own) in turned.items() if is_own]
            message, ids = await messages.stale_notice(view, own or [*turned], to_settle=bool(own))
            context.noticed |= {(root, file_id): since for file_id, (since, _) in turned.items()}
            self._count_stale(view, [*turned], are_all=False)
            known = self.conversation.made_stale.setdefault(root, [])
            known += [each for each in ids if own and each not in known]
        settled = {*changes} - {*unsettled}
        if self.event.moment != "stop":
            settled = {each for each in settled if not each.runs_on}
        self.conversation.changes[:] = [c for c in self.conversation.changes if c not in settled]
        if unsettled:
            self.shortfalls.add("still_searching")
        return message

    def _others_edits(self, change: Change) -> list[Edit]:
        author = self.conversation.key, change.subagent
        return [
            replace(edit, paths=paths)
            for edit in self.edits.by_others(author, change.root, change.began)
            if (paths := [path for path in edit.paths if path not in change.named])
        ]

    async def _give_notice(self, view: View, watch: StaleWatch, changes: list[Change]) -> str:
        message = await self._note_stale(view, watch, changes)
        if not (message and message.entries and self.is_on("stale")):
            return ""
        self._give(watch.root, message, "stale")
        return message.text()

    async def _give_claims(
        self, view: View, watch: StaleWatch, paths: list[str], notice: str
    ) -> None:
        root, agent, context = watch.root, self.event.agent, self.context
        generation = await view.read(lambda index: index.corpus.generation)
        files = {f"{root}/{path}": path for path in paths}
        now = {file: (generation, _signature(file)) for file in files}
        news = [
            path
            for file, path in files.items()
            if context.files.get(file) != now[file] and not os.path.isdir(file)
        ]
        self._give(
            root, await messages.for_files(view, watch, news, agent, context, notice), "file"
        )
        if not notice:  # Which may have left no room.
            context.files |= now

    async def _give_dead_mentions(self, view: View) -> None:
        root = view.checkout.root
        folders = self.registry.agents_folders(project_or_folder(root) or root)
        files = self.use.files()[:MOST_FILES] if folders and not view.team_only else []
        paths = [os.path.realpath(os.path.join(self.event.cwd, file.path)) for file in files]
        if notes := [p for p in paths if any(p.startswith(f"{each.path}/") for each in folders)]:
            self._give(root, await opened_notes.dead_in(view, notes, self.context), "file")

    def _count_stale(self, view: View, file_ids: list[int], are_all: bool) -> None:
        if not view.team_only:
            self.afterwards.append(partial(stats.note_stale, self.tally, view, file_ids, are_all))

    async def _remind(self, view: View, watch: StaleWatch) -> None:
        if not (ids := self.conversation.made_stale.get(watch.root)):
            return
        stale = [*watch.stale_files()]

        def unanswered(index: Index) -> list[int]:
            here = set(messages.in_view(view, stale, index))
            return [found for each in ids if (found := index.find(each)) in here and found]

        message, left = await messages.stale_notice(view, await view.read(unanswered))
        sent = self.conversation.sent_back.get(watch.root, [])
        if watch.is_complete:
            self.conversation.made_stale[watch.root] = left
            self.conversation.sent_back[watch.root] = [each for each in sent if each in left]
        if set(left) - set(sent) and self.may_send_back and await self._can_settle():
            self.conversation.sent_back[watch.root] = [*left]
            self.conversation.is_sent_back = True
            message.put_first(messages.BEFORE_STOPPING)
            self._give(watch.root, message, "stop")
            return
        if left and self.is_on("stop") and not self.notice:
            names = ", ".join(map(name, left[:MOST_NAMED_AT_STOP]))
            if len(left) > MOST_NAMED_AT_STOP:
                names += ", …"
            count = counted(len(left), "record")
            self.notice = f"Cairn: this conversation left {count} stale ({names}); `cairn review`."

    async def _can_settle(self) -> bool:
        """Not without our tools, and not in a pipeline, where its last reply is its result."""
        agent, hook = HOOKED.get(self.event.agent), self.call.peer.pid

        def look() -> bool:
            if (pid := agent_behind(hook)) is None or is_in_pipeline(pid):
                return False
            return has_our_tools(None if agent and agent.is_editor else pid)

        return await anyio.to_thread.run_sync(look)

    def _give(self, root: str, message: Message, how: str, *, even_if_empty: bool = False) -> None:
        if message.entries or even_if_empty:
            if root != self.home or self.workspace[1:]:
                message.put_first(f"For these, give the tools root={quoted(root, 4096)}.")
            self.messages.append((root, message))
            stats.note_given(
                self.tally, root, how, self.event.agent, len(message.entries), message.text()
            )
            for entry in message.entries:
                self.context.note_given(root, entry)

    async def _store(self) -> None:
        if (state := self.conversation.unstored_state()) is None:
            return
        stored = anyio.Event()

        def write(tx: Transaction) -> None:
            store(tx, self.conversation.key, state)
            for root, message in self.messages:
                count_uses(
                    tx, project_or_folder(root) or root, {entry.id for entry in message.entries}
                )

        async def keep() -> None:
            # At worst, a record is given once more after a restart.
            with suppress(StorageError, RpcError):
                await self.call.daemon.database.write(write)
            stored.set()

        self.call.daemon.tasks.start_soon(keep)
        with anyio.move_on_after(STORE_SECONDS):
            await stored.wait()


def _memory_root(path: str) -> str | None:
    with suppress(RpcError):
        root = find_memory(path)
        return root if os.path.isdir(f"{root}/{MEMORY}") else None
    return None


def _is_run_by_pipeline(hook: int) -> bool:
    return (agent := agent_behind(hook)) is not None and is_in_pipeline(agent)


def _signature(file: str) -> str | None:
    with suppress(OSError, ValueError):
        return signature_of(os.stat(file))
    return None
