// What every part needs of the editor: the projects with a memory, commands, and opening a file.
import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, sep } from "node:path";
import * as vscode from "vscode";
import { showFailure } from "./text";

const MEMORY = ".agent-memory";
// The folders below the workspace's own in which a memory has been seen.
const nested = new Set<string>();

function real(path: string): string {
  return existsSync(path) ? realpathSync(path) : path;
}

function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).map(({ uri }) => uri.fsPath);
}

/** The daemon resolves links. The editor would take that path for another file. */
function inWorkspace(file: string): string | undefined {
  const folder = folders().find((each) => file.startsWith(real(each) + sep));
  return folder && join(folder, relative(real(folder), file));
}

export function noteMemoryOf({ fsPath }: vscode.Uri): void {
  const [folder = "", inside] = `${fsPath}${sep}`.split(`${sep}${MEMORY}${sep}`);
  if (inside !== undefined && !folder.includes(`${sep}node_modules${sep}`))
    nested.add(real(folder));
}

export async function findMemories(): Promise<void> {
  const files = await vscode.workspace.findFiles(`**/${MEMORY}/**`, "**/{node_modules,.git}/**");
  files.forEach(noteMemoryOf);
}

function memoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, MEMORY))) return folder;
  const isTop = existsSync(join(folder, ".git")) || dirname(folder) === folder;
  return isTop ? undefined : memoryRoot(dirname(folder));
}

/** The workspace's checkouts that have a memory. The daemon is asked about no other, unbidden. */
export function memoryRoots(): string[] {
  const places = [...folders().map(real), ...[...nested].filter(inWorkspace)];
  return [...new Set(places.flatMap((folder) => memoryRoot(folder) ?? []))];
}

/** Names a project, if the workspace has several. */
export function folderLabel(root: string): string {
  return memoryRoots().length > 1 ? basename(root) : "";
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

export async function openAt(file: string, line: number | null | undefined): Promise<void> {
  const row = (line ?? 1) - 1;
  const selection = new vscode.Range(row, 0, row, 0);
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
