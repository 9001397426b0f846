// Which projects of the workspace have a memory. The daemon is asked about no other, unbidden.
import { existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, sep } from "node:path";
import * as vscode from "vscode";
import { folders, inWorkspace, real } from "./workspace";

const MEMORY = ".agent-memory";
// The folders below the workspace's own in which a memory has been seen.
const nested = new Set<string>();
let ownMemory: string | undefined;

/** The folder of the user's own records. Once it exists, any checkout may have some. */
export function noteOwnMemory(folder: string): void {
  ownMemory = folder;
}

/** Takes a project's folder, or a path in its memory. Other paths are ignored. */
export function noteMemoryAt(path: string): void {
  const [folder = ""] = `${path}${sep}`.split(`${sep}${MEMORY}${sep}`);
  if (!folder.includes(`${sep}node_modules${sep}`) && existsSync(join(folder, MEMORY))) {
    nested.add(real(folder));
  }
}

export async function findMemories(): Promise<void> {
  const files = await vscode.workspace.findFiles(`**/${MEMORY}/**`, "**/{node_modules,.git}/**");
  for (const { fsPath } of files) noteMemoryAt(fsPath);
}

function memoryRoot(folder: string): string | undefined {
  if (existsSync(join(folder, MEMORY))) return folder;
  // While Codex's sandbox runs a command, it keeps an empty `.git` in its working folder.
  const git = join(folder, ".git");
  if (existsSync(join(git, "HEAD")) || (existsSync(git) && statSync(git).isFile())) {
    return ownMemory && existsSync(ownMemory) && folder !== real(homedir()) ? folder : undefined;
  }
  return dirname(folder) === folder ? undefined : memoryRoot(dirname(folder));
}

export function memoryRoots(): string[] {
  const places = [...folders().map(real), ...[...nested].filter(inWorkspace)];
  return [...new Set(places.flatMap((folder) => memoryRoot(folder) ?? []))];
}

/** Names a project, if the workspace has several. */
export function folderLabel(root: string): string {
  return memoryRoots().length > 1 ? basename(root) : "";
}
