"""Records as people write them by hand."""

import json

FULL = """\
---
id: decision-retry
kind: decision              # a remark
status: active
created: 2026-03-01
updated: 2026-03-04
confidence: 90
tags: [http, retries]
sources:
  - id: source-1
    type: repository
    reference: src/net/retry.py:12-30
    retrieved: 2026-03-01
    freshness: current
    revision: 9fceb02
    execution:
      command: N/A
      cwd: N/A
      inputs: Python 3.12
      exit_status: 0
      result: read the function
retrieval:
  - id: lookup-1
    mode: full-text
    query: retry delay
    retrieved: 2026-03-01T10:02:00Z
    record_ids: [decision-fixed-delay]
    relation_ids: []
    freshness: current
    limitations: none known
---

# Retries back off exponentially

## Claims

- **Fact**: The delay doubles on each attempt, up to 30 s. (primary source: `source-1`; \
retrieval: `none`; confidence: 95)
- **Inference**: Fixed delays caused the café outage. (primary source: `source-1`; \
retrieval: `lookup-1`; confidence: 60)

## Scope And Gaps

- **Scope**: Outbound HTTP only.
- **Gaps**: none known

## Supersession Notes

Stale once the client moves to gRPC.
"""

# Put together here, so that no file holds something that looks like a credential.
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def record(record_id, *sources, title=None, status="active", relations=()):
    """A source is (reference, revision) or (reference, revision, type); a relation "verb id"."""
    lines = ["---", f"id: {record_id}", "kind: fact", f"status: {status}"]
    lines += ["created: 2026-03-01", "updated: 2026-03-01", "confidence: 90", "relations:"]
    for predicate, target in map(str.split, relations):
        lines += [f"  - id: {record_id}--{predicate}--{target}"]
        lines += [f"    predicate: {predicate}", f"    target: {target}"]
    lines.append("sources:")
    for number, source in enumerate(sources or [("make", "N/A", "command")], 1):
        reference, revision, kind = (*source, "repository")[:3]
        lines += [
            f"  - id: source-{number}",
            f"    type: {kind}",
            f"    reference: {json.dumps(reference)}",
            "    retrieved: 2026-03-01",
            "    freshness: current",
            f"    revision: {json.dumps(revision)}",
            "    execution: {command: N/A, cwd: N/A, inputs: N/A, exit_status: N/A, result: read}",
        ]
    citation = "(primary source: `source-1`; retrieval: `none`; confidence: 90)"
    lines += ["---", "", f"# {title or f'About {record_id}'}", "", "## Claims", ""]
    return "\n".join([*lines, f"- **Fact**: It holds for {record_id}. {citation}", ""])


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


# A small project's memory, by id.
SHOP_NOTES = {
    "style": "# Style is enforced by black and flake8\n\nBoth run before each commit.",
    "retries": "# Retries back off exponentially\n\nA fixed delay overloaded the gateway.",
    "prefs": "# Preferences are cached\n\nRestart after an edit, as load_user_prefs reads once.",
    "money": "# Prices are stored in cents\n\nFloats lost a penny in the ledger's rounding.",
    "deploy": "# Releases go out on Tuesdays\n\nGo ahead only once staging looks good.",
    "sessions": "# Sessions expire after two hours\n\nThe cookie is signed, and not encrypted.",
    "images": "# Thumbnails are made by a worker\n\nUploads over 20 MB are refused.",
    "tests": "# Tests need Docker\n\nThey start their own Postgres, so run them with make.",
    "mail": "# Mail is sent through a queue\n\nThe provider allows ten messages a second.",
    "zones": "# Times are stored in UTC\n\nThe browser converts them for display.",
}
