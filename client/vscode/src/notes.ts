// The view of what instruction files and other notes still mention, though it is gone.
import { relative } from "node:path";
import * as vscode from "vscode";
import type { DeadMention } from "./api";
import type { Daemon } from "./daemon";
import { folderLabel, memoryRoots } from "./projects";
import { Repeater } from "./repeater";
import { messageOf, oneLine } from "./text";

const IDLE_MS = 15_000;

function rowOf(root: string, dead: DeadMention): vscode.TreeItem {
  const { mention, reason, now, file, line } = dead;
  const fate = now ? `${reason === "misspelled" ? "should be" : `${reason} to`} ${now}` : reason;
  const place = [folderLabel(root), `${relative(root, file)}:${line}`].filter(Boolean).join(" · ");
  return {
    label: oneLine(`${mention} ${fate}`),
    description: oneLine(place),
    tooltip: `${oneLine(`${mention} ${fate}`)}\n${oneLine(place)}`,
    iconPath: new vscode.ThemeIcon("warning", new vscode.ThemeColor("list.warningForeground")),
    command: { command: "cairn.openFile", title: "", arguments: [file, line, dead.column] },
  };
}

export function registerNotes(daemon: Daemon, onChange: vscode.Event<void>): vscode.Disposable {
  const changed = new vscode.EventEmitter<void>();
  let rows: vscode.TreeItem[] = [];
  const view = vscode.window.createTreeView<vscode.TreeItem>("cairn.notes", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: () => rows,
      getTreeItem: (item) => item,
    },
  });

  function show(found: vscode.TreeItem[], remark: string): void {
    view.message = oneLine(remark);
    if (JSON.stringify(found) === JSON.stringify(rows)) return;
    rows = found;
    changed.fire();
  }

  async function look(): Promise<void> {
    // The check reads git's history, which is too much work for a view that is closed.
    if (!view.visible) return;
    if (!daemon.isConnected) return show([], "");
    const found = [];
    const remarks = [];
    for (const root of memoryRoots()) {
      const report = await daemon.read("memory.check", { root, team_only: false });
      found.push(...report.mentions.map((dead) => rowOf(root, dead)));
      remarks.push(...report.limitations);
    }
    show(found, remarks.join(" ") || (found.length ? "" : "No note mentions what is gone."));
  }

  const looks = new Repeater(() => look().catch((error) => show([], messageOf(error))), IDLE_MS);
  looks.request();
  return vscode.Disposable.from(
    changed,
    view,
    looks,
    onChange(() => looks.request()),
    view.onDidChangeVisibility(() => looks.request()),
    vscode.workspace.onDidSaveTextDocument(() => looks.request()),
  );
}
