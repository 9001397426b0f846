// Writes a record that cites the selection.
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { messageOf, notice, showFailure } from "./text";
import { openAt } from "./workspace";

/** Asks for a claim until `store` takes it, so that a failure does not lose what was typed. */
export async function askForClaim<T>(
  box: vscode.InputBoxOptions,
  store: (claim: string) => Promise<T>,
): Promise<T | undefined> {
  const claim = await vscode.window.showInputBox({ ...box, ignoreFocusOut: true });
  if (!claim?.trim()) return undefined;
  try {
    return await store(claim);
  } catch (error) {
    const prompt = notice(`not stored: ${messageOf(error)}`);
    return askForClaim({ ...box, value: claim, prompt }, store);
  }
}

export async function remember(daemon: Daemon): Promise<void> {
  const editor = vscode.window.activeTextEditor;
  if (editor?.document.uri.scheme !== "file") throw new Error("select some code in a file first");
  const { document, selection } = editor;
  const { start, end } = selection;
  const last = end.line > start.line && end.character === 0 ? end.line : end.line + 1;
  const lines = last > start.line + 1 ? `${start.line + 1}-${last}` : `${last}`;

  function requireSaved(): void {
    if (document.isDirty) throw new Error("save the file first: a record cites the lines on disk");
  }

  requireSaved();
  const box = {
    title: `Remember about ${basename(document.fileName)}:${lines}`,
    prompt: "What should the next reader of this code know?",
  };
  const record = await askForClaim(box, (title) => {
    requireSaved();
    const sources = [`${document.fileName}:${lines}`];
    return daemon.write("memory.create", { root: document.fileName, title, sources });
  });
  if (!record) return;
  const like = record.similar[0] ? `; it is like “${record.similar[0].title}”` : "";
  vscode.window
    .showInformationMessage(notice(`remembered ${record.sources[0]?.reference}${like}`), "Open")
    .then((chosen) => chosen && openAt(record.file, 1).catch(showFailure));
}
