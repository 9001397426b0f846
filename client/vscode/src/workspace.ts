// What every part needs of the editor: its folders, commands, and opening a file.
import { existsSync, realpathSync } from "node:fs";
import { basename, join, relative, sep } from "node:path";
import * as vscode from "vscode";
import { showFailure } from "./text";

export function real(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

export function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
}

/** The daemon resolves links. The editor would take that path for another file. */
export function inWorkspace(file: string): string | undefined {
  const folder = folders().find((each) => file.startsWith(real(each) + sep));
  return folder && join(folder, relative(real(folder), file));
}

export function requireSaved(files: string[]): void {
  const paths = files.map(real);
  for (const { isDirty, fileName } of vscode.workspace.textDocuments) {
    if (isDirty && paths.includes(real(fileName))) {
      throw new Error(`save ${basename(fileName)} first: Cairn reads the files on disk`);
    }
  }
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

export async function openAt(file: string, line?: number | null, column = 1): Promise<void> {
  const place = new vscode.Position((line ?? 1) - 1, column - 1);
  const selection = new vscode.Range(place, place);
  await vscode.window.showTextDocument(vscode.Uri.file(inWorkspace(file) ?? file), { selection });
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
