// Writes a record that cites the selection.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { messageOf, notice, showFailure } from "./text";
import { openAt, requireSaved } from "./workspace";

const INSTRUCTION = "a standing instruction, which every agent is given";
const SCOPES = [
  { label: "For the team", description: "in the repository", audience: "team" },
  { label: "For me, in this project", audience: "personal" },
  { label: "For me, everywhere", audience: "global" },
  { label: "Always, for the team", description: INSTRUCTION, audience: "team", always: true },
  { label: "Always, for me in this project", audience: "personal", always: true },
  { label: "Always, for me everywhere", audience: "global", always: true },
];

/** Asks for text until `store` takes it, so that a failure does not lose what was typed. */
export async function askUntilStored<T>(
  box: vscode.InputBoxOptions,
  store: (text: string) => Promise<T>,
): Promise<T | undefined> {
  const text = await vscode.window.showInputBox({ ...box, ignoreFocusOut: true });
  if (!text?.trim()) return undefined;
  try {
    return await store(text);
  } catch (error) {
    const prompt = notice(`not stored: ${messageOf(error)}`);
    return askUntilStored({ ...box, value: text, prompt }, store);
  }
}

function sha256(data: string | Buffer): string {
  return createHash("sha256").update(data).digest("hex");
}

export async function remember(daemon: Daemon): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("select some code in a file first");
  const { document } = editor;
  const { fileName } = document;
  requireSaved([fileName]);
  const { start, end } = editor.selection;
  const last = end.line > start.line && end.character === 0 ? end.line : end.line + 1;
  const lines = last > start.line + 1 ? `${start.line + 1}-${last}` : `${last}`;
  const rows = new vscode.Range(start.with({ character: 0 }), document.lineAt(last - 1).range.end);
  // The file may change while the box is open. By these, the daemon finds what was selected.
  const selection = {
    lines_hash: sha256(document.getText(rows).replaceAll("\r\n", "\n")),
    file_hash: sha256(readFileSync(fileName)),
  };
  const box = {
    title: `Remember about ${basename(fileName)}:${lines}`,
    prompt: "What should the next reader of this code know?",
  };
  const record = await askUntilStored(box, async (title) => {
    const list = { title: "Who is it for?", ignoreFocusOut: true };
    const scope = await vscode.window.showQuickPick(SCOPES, list);
    if (!scope) throw new Error("choose who it is for");
    requireSaved([fileName]);
    const { audience, always } = scope;
    // An instruction is about code only if some was selected.
    const sources =
      always && start.isEqual(end) ? null : [{ reference: `${fileName}:${lines}`, selection }];
    return daemon.write("memory.create", { root: fileName, title, sources, audience, always });
  });
  if (!record) return;
  const what = record.instruction ? "the instruction" : record.sources[0]?.reference;
  const like = record.similar[0] ? `; it is like “${record.similar[0].title}”` : "";
  vscode.window
    .showInformationMessage(notice(`remembered ${what}${like}`), "Open")
    .then((chosen) => chosen && openAt(record.file, 1).catch(showFailure));
}
