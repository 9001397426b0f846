// The view of standing instructions, in the order that agents get them.
import * as vscode from "vscode";
import type { Instruction } from "./api";
import type { Daemon } from "./daemon";
import { ListView } from "./list";
import { folderLabel } from "./projects";
import { oneLine } from "./text";

function rowOf(root: string, instruction: Instruction): vscode.TreeItem {
  const { text, audience, paths, waiting, fits, file } = instruction;
  const facts = [audience === "global" ? "" : folderLabel(root), audience, paths.join(", ")];
  if (waiting) facts.push("waits for you");
  else if (!fits) facts.push("does not fit in a brief");
  return {
    id: file,
    label: oneLine(text),
    tooltip: oneLine(text),
    description: oneLine(facts.filter(Boolean).join(" · ")),
    iconPath: new vscode.ThemeIcon(waiting || !fits ? "warning" : "law"),
    command: { command: "cairn.openFile", title: "", arguments: [file] },
  };
}

export function instructionsView(daemon: Daemon): ListView {
  const ifEmpty = "There are none. Remember the Selection can make one.";
  return new ListView("cairn.instructions", daemon, ifEmpty, async (root) => {
    const { items } = await daemon.read("memory.instructions", { root });
    return { rows: items.map((each) => rowOf(root, each)) };
  });
}
