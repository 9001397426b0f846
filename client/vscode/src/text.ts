// Stored text stays text, wherever VS Code would read more into it.
import * as vscode from "vscode";

/** Spells out the characters that are invisible, or that reorder text on screen. */
export function visible(text: string): string {
  return text.replace(
    /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}

export function oneLine(text: string): string {
  return visible(text.replace(/\s+/g, " ").trim());
}

/** For a list in which `$(name)` would be an icon. */
export function withoutIcons(text: string): string {
  return oneLine(text).replace(/\$\([\w~-]+\)/g, "\\$&");
}

/** For a notification, in which `[text](command:...)` would be a link. */
export function notice(text: string): string {
  return `Cairn: ${oneLine(text).replaceAll("](", "] (")}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function showFailure(error: unknown): void {
  void vscode.window.showErrorMessage(notice(messageOf(error)));
}
