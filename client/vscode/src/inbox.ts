// The view of what waits for the user: words that may be worth keeping, and records to look after.
import * as vscode from "vscode";
import type { InboxItem } from "./api";
import type { Daemon } from "./daemon";
import { ListView } from "./list";
import { folderLabel } from "./projects";
import { askUntilStored } from "./remember";
import { A_PLACE } from "./settling";
import { notice, oneLine, withoutIcons } from "./text";

const MOST_ITEMS = 20;
const ACTIONS: Record<string, string> = {
  keep: "Keep as an instruction for me, in this project",
  share: "Share as an instruction for the team",
  globalize: "Keep as an instruction for me, everywhere",
  narrow: "Narrow what it cites",
  retire: "Retire the record",
  dismiss: "Dismiss for good",
};

function rowOf(root: string, item: InboxItem): vscode.TreeItem {
  return {
    id: JSON.stringify([root, item.id]),
    label: oneLine(item.text),
    tooltip: `${oneLine(item.text)}\n${oneLine(item.reason)}`,
    description: oneLine([folderLabel(root), item.reason].filter(Boolean).join(" · ")),
    iconPath: new vscode.ThemeIcon(item.kind === "said" ? "comment" : "inbox"),
    command: { command: "cairn.decide", title: "", arguments: [root, item] },
  };
}

async function sourceAmong(sources: InboxItem["sources"]) {
  const choices = Object.entries(sources).map(([id, reference]) => ({
    label: withoutIcons(reference),
    id,
    reference,
  }));
  const list = { title: "Which source cites too much?" };
  return choices.length === 1 ? choices[0] : vscode.window.showQuickPick(choices, list);
}

/** Says whether it was decided. Words become an instruction only after they were shown whole. */
export async function decide(daemon: Daemon, root: string, item: InboxItem): Promise<boolean> {
  const choices = item.actions.map((action) => ({ label: ACTIONS[action] ?? action, action }));
  const list = { title: withoutIcons(item.text), placeHolder: oneLine(item.reason) };
  const action = (await vscode.window.showQuickPick(choices, list))?.action;
  if (!action) return false;
  const send = (more = {}) => daemon.write("inbox.decide", { root, id: item.id, action, ...more });
  if (action === "dismiss" || action === "retire") return Boolean(await send());
  if (action === "narrow") {
    const chosen = await sourceAmong(item.sources);
    if (!chosen) return false;
    const box = { title: "What should it cite?", value: chosen.reference, prompt: A_PLACE };
    const narrow = (place: string) => send({ references: { [chosen.id]: place } });
    return Boolean(await askUntilStored(box, narrow));
  }
  const value = oneLine(item.wording ?? item.text);
  const box = { title: "What should every agent be told?", value, prompt: notice(value) };
  return Boolean(await askUntilStored(box, (wording) => send({ wording })));
}

export function inboxView(daemon: Daemon): ListView {
  return new ListView("cairn.inbox", daemon, "Nothing waits.", async (root) => {
    const { items } = await daemon.read("inbox.list", { root, limit: MOST_ITEMS });
    return { rows: items.map((item) => rowOf(root, item)) };
  });
}
