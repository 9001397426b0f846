// The view of what instruction files and other notes still mention, though it is gone.
import { relative } from "node:path";
import * as vscode from "vscode";
import type { DeadMention } from "./api";
import type { Daemon } from "./daemon";
import { ListView } from "./list";
import { folderLabel } from "./projects";
import { oneLine } from "./text";

function rowOf(root: string, dead: DeadMention): vscode.TreeItem {
  const { mention, reason, now, file, line } = dead;
  const fate = now ? `${reason === "misspelled" ? "should be" : `${reason} to`} ${now}` : reason;
  const place = [folderLabel(root), `${relative(root, file)}:${line}`].filter(Boolean).join(" · ");
  return {
    id: JSON.stringify([file, line, dead.column]),
    label: oneLine(`${mention} ${fate}`),
    description: oneLine(place),
    tooltip: `${oneLine(`${mention} ${fate}`)}\n${oneLine(place)}`,
    iconPath: new vscode.ThemeIcon("warning", new vscode.ThemeColor("list.warningForeground")),
    command: { command: "cairn.openFile", title: "", arguments: [file, line, dead.column] },
  };
}

export function notesView(daemon: Daemon): ListView {
  return new ListView("cairn.notes", daemon, "No note mentions what is gone.", async (root) => {
    const report = await daemon.read("memory.check", { root, team_only: false });
    return { rows: report.mentions.map((dead) => rowOf(root, dead)), remarks: report.limitations };
  });
}
