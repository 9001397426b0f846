// Search as you type.
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Candidate, Source } from "./api";
import type { Daemon } from "./daemon";
import { memoryRoots } from "./projects";
import { messageOf, showFailure, withoutIcons } from "./text";
import { openAt } from "./workspace";

interface Result extends vscode.QuickPickItem {
  record?: Candidate;
  code?: Source["check"];
}

const TO_CODE = { iconPath: new vscode.ThemeIcon("code"), tooltip: "Go to the cited code" };

function badgeOf(flag: string, { impact }: Candidate): string {
  const isMild = flag === "stale" && impact === "elsewhere";
  return isMild ? "[changed elsewhere]" : `[${flag.toUpperCase()}]`;
}

function resultOf(record: Candidate, sources: Source[]): Result {
  // The marks count code points.
  const brackets = new Set(record.marks.flat());
  const excerpt = [...record.excerpt].filter((_, place) => !brackets.has(place)).join("");
  const source = sources.find((each) => each.record_id === record.id && each.check?.file);
  const flags = [...record.flags, ...(record.weak ? ["weak"] : [])];
  const kind = record.instruction ? "instruction" : record.kind;
  const facts = [...flags.map((flag) => badgeOf(flag, record)), kind];
  if (record.audience !== "team") facts.push(record.audience);
  if (source) facts.push("·", source.check?.now ?? source.reference);
  return {
    label: withoutIcons(record.title),
    iconPath: new vscode.ThemeIcon(record.flags.length ? "warning" : "bookmark"),
    description: withoutIcons(facts.join(" ")),
    detail: excerpt === record.title ? "" : withoutIcons(excerpt),
    buttons: source ? [TO_CODE] : [],
    alwaysShow: true,
    record,
    code: source?.check,
  };
}

async function find(daemon: Daemon, query: string, token: vscode.CancellationToken) {
  const roots = memoryRoots();
  const lists = roots.map(async (root): Promise<Result[]> => {
    const packet = await daemon.read("memory.search", { root, query, prefix: true }, token);
    const found = packet.candidate_records.map((each) => resultOf(each, packet.primary_sources));
    const heading = { label: basename(root), kind: vscode.QuickPickItemKind.Separator };
    return roots.length > 1 && found.length ? [heading, ...found] : found;
  });
  const results = (await Promise.all(lists)).flat();
  return results.length ? results : [{ label: "No record matches.", alwaysShow: true }];
}

export function search(daemon: Daemon): void {
  if (!memoryRoots().length)
    throw new Error("this workspace has no memory; `cairn init` makes one");
  const list = vscode.window.createQuickPick<Result>();
  list.placeholder = "Ask the project's memory";
  // Keeps the daemon's order. VS Code has had this property for years, but its types do not.
  Object.assign(list, { sortByLabel: false });
  let latest: vscode.CancellationTokenSource | undefined;
  let answered = Promise.resolve();

  async function update(query: string): Promise<void> {
    latest?.cancel();
    latest = new vscode.CancellationTokenSource();
    const { token } = latest;
    list.busy = true;
    const results = query.trim()
      ? await find(daemon, query, token).catch((error) => [
          { label: `$(error) ${withoutIcons(messageOf(error))}`, alwaysShow: true },
        ])
      : [];
    if (token.isCancellationRequested) return;
    list.items = results;
    list.busy = false;
  }

  function leaveFor(file: string, line: number | null): void {
    list.hide();
    openAt(file, line).catch(showFailure);
  }

  list.onDidChangeValue((query) => {
    answered = update(query);
  });
  list.onDidAccept(async () => {
    // Enter may come before the answer to what was typed.
    const chosen = list.busy ? undefined : list.activeItems[0];
    await answered;
    const record = (chosen ?? list.items.find((each) => each.record))?.record;
    if (record) leaveFor(record.file, record.line);
  });
  list.onDidTriggerItemButton(({ item: { code } }) => {
    if (code?.file) leaveFor(code.file, code.first_line);
  });
  list.onDidHide(() => {
    latest?.cancel();
    list.dispose();
  });
  list.show();
}
