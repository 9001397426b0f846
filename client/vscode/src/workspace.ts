// What every part needs of the editor: the projects with a memory, commands, and opening a file.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import * as vscode from "vscode";
import { showFailure } from "./text";

function memoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, ".agent-memory"))) return folder;
  const isTop = existsSync(join(folder, ".git")) || dirname(folder) === folder;
  return isTop ? undefined : memoryRoot(dirname(folder));
}

/** The workspace's checkouts that have a memory. The daemon is asked about no other, unbidden. */
export function memoryRoots(): string[] {
  const folders = vscode.workspace.workspaceFolders ?? [];
  return [...new Set(folders.flatMap((folder) => memoryRoot(folder.uri.fsPath) ?? []))];
}

/** Registers a command whose failure is shown as a message. */
export function command<A extends unknown[]>(
  name: string,
  run: (...given: A) => unknown,
): vscode.Disposable {
  return vscode.commands.registerCommand(name, async (...given: A) => {
    try {
      await run(...given);
    } catch (error) {
      showFailure(error);
    }
  });
}

export async function openAt(file: string, line: number | null | undefined): Promise<void> {
  const row = (line ?? 1) - 1;
  const selection = new vscode.Range(row, 0, row, 0);
  await vscode.window.showTextDocument(vscode.Uri.file(file), { selection });
}

export async function closeTabs(isDone: (uri: vscode.Uri) => boolean): Promise<void> {
  const tabs = vscode.window.tabGroups.all.flatMap((group) => group.tabs);
  await vscode.window.tabGroups.close(
    tabs.filter(
      ({ input }) =>
        (input instanceof vscode.TabInputText && isDone(input.uri)) ||
        (input instanceof vscode.TabInputTextDiff && isDone(input.modified)),
    ),
  );
}
