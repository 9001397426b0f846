"""Reads the keys that only Cairn knows: a standing instruction's, a branch and a project."""

from cairnd.memory.records.front_matter import unreadable_part
from cairnd.memory.records.markdown import unescaped
from cairnd.memory.records.pointers import read_globs
from cairnd.memory.records.record import Instruction, Pointer, Record
from cairnd.memory.records.yaml_tree import Fields

WAITING = "waiting"

_YES = ("true", "yes", "on", WAITING)
_NO = ("false", "no", "off", "null", "~", "")
_KEYS = ("always", "kept_by", "replaces", "branch", "project")


def read_own_keys(fields: Fields, record: Record, source: str) -> None:
    """Call it once the body is read. `source` is the whole file."""
    if fields.keys().isdisjoint(_KEYS):
        return
    said = {key: value.strip() for key in _KEYS if isinstance(value := fields.get(key), str)}
    record.branch, record.project = said.get("branch") or None, said.get("project") or None
    line = fields.line_of("always")
    if "always" in fields and "always" not in said:
        record.report(line, "`always` is a list or a mapping", "write one instruction to a file")
    if (always := said.get("always", "")).lower() in _NO:
        return
    if "<<<<<<<" in source and unreadable_part(source):  # Both sides would be given as one order.
        return
    if not (text := _text_of(record) if always.lower() in _YES else always):
        record.report(line, "the instruction has no text", "write it below the front matter")
        return
    # As in a .gitignore, `*.py` is any Python file.
    globs = [
        glob if glob.written.startswith("/") else glob._replace(target=glob.target.lstrip("/"))
        for glob in read_globs(fields)
        if glob.role == "glob"
    ]
    record.instruction = Instruction(
        text=text,
        paths=[glob.target for glob in globs],
        waiting=always.lower() == WAITING,
        kept_by=said.get("kept_by") or None,
        replaces=said.get("replaces") or None,
    )
    record.title = record.title or text
    others = [pointer for pointer in record.pointers if pointer.role != "glob"]
    record.pointers = [*others, *globs, Pointer("instruction", "", line, "always")]
    unsearched = {fields.line_of(key) for key in said} - {line if text == always else 0}
    record.metadata = [passage for passage in record.metadata if passage.line not in unsearched]


def _text_of(record: Record) -> str:
    below = [claim["text"] for claim in record.claims]
    if record.kind == "note":
        below = [unescaped(" ".join(passage.text.split())) for passage in record.body]
    *leading, last = [*dict.fromkeys(filter(None, [record.title, *below]))] or [""]
    return " ".join([*(part if part[-1] in ".!?:;" else f"{part}." for part in leading), last])
