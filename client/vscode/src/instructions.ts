// The view of standing instructions, in the order that agents get them.
import * as vscode from "vscode";
import type { Instruction } from "./api";
import type { Daemon } from "./daemon";
import { folderLabel, memoryRoots } from "./projects";
import { oneLine } from "./text";

function rowOf(root: string, instruction: Instruction): vscode.TreeItem {
  const { text, audience, paths, waiting, fits, file } = instruction;
  const facts = [audience === "global" ? "" : folderLabel(root), audience, paths.join(", ")];
  if (waiting) facts.push("waits for you");
  else if (!fits) facts.push("does not fit in a brief");
  return {
    label: oneLine(text),
    tooltip: oneLine(text),
    description: oneLine(facts.filter(Boolean).join(" · ")),
    iconPath: new vscode.ThemeIcon(waiting || !fits ? "warning" : "law"),
    command: { command: "cairn.openFile", title: "", arguments: [file] },
  };
}

export function registerInstructions(
  daemon: Daemon,
  onChange: vscode.Event<void>,
): vscode.Disposable {
  async function rows(): Promise<vscode.TreeItem[]> {
    // By file, since a global instruction is listed for every project.
    const found = new Map<string, vscode.TreeItem>();
    for (const root of daemon.isConnected ? memoryRoots() : []) {
      const { items } = await daemon.read("memory.instructions", { root });
      for (const each of items) found.set(each.file, rowOf(root, each));
    }
    return [...found.values()];
  }

  return vscode.window.registerTreeDataProvider<vscode.TreeItem>("cairn.instructions", {
    onDidChangeTreeData: onChange,
    getChildren: rows,
    getTreeItem: (item) => item,
  });
}
