// Wires the parts together. In a workspace without a memory, nothing is started.
import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { registerApprovals } from "./approvals";
import { cairnCommand, Daemon, runCairn } from "./daemon";
import { registerInbox } from "./inbox";
import { registerInstructions } from "./instructions";
import { remember } from "./remember";
import { registerReview } from "./review";
import { search } from "./search";
import { StaleView } from "./stale";
import { showFailure, withoutIcons } from "./text";
import { command, findMemories, memoryRoots, noteMemoryOf } from "./workspace";

let languageClient: LanguageClient | undefined;

function startLanguageServer(): LanguageClient {
  const client = new LanguageClient(
    "cairn",
    "Cairn",
    { command: cairnCommand(), args: ["lsp"], options: { cwd: homedir() } },
    {
      documentSelector: [{ scheme: "file" }],
      initializationOptions: { rememberCommand: "cairn.remember" },
      middleware: {
        async provideCodeLenses(document, token, next) {
          const lenses = await next(document, token);
          for (const { command } of lenses ?? []) {
            if (command) command.title = withoutIcons(command.title);
          }
          return lenses;
        },
      },
    },
  );
  // The client shows a failure itself, and the server's words are in its output.
  client.start().catch(() => {});
  return client;
}

export function activate(context: vscode.ExtensionContext): void {
  const daemon = new Daemon();
  const stale = new StaleView(daemon);
  let hadMemory = false;

  async function refresh(): Promise<void> {
    const hasMemory = memoryRoots().length > 0;
    if (hasMemory !== hadMemory) {
      hadMemory = hasMemory;
      void vscode.commands.executeCommand("setContext", "cairn.hasMemory", hasMemory);
      if (hasMemory) await start().catch(showFailure);
    }
    await stale.refresh();
  }

  async function start(): Promise<void> {
    await daemon.start();
    // A server that cannot start would be tried five times, and its reason would not be shown.
    if (!languageClient) await runCairn("lsp", "--check");
    languageClient ??= startLanguageServer();
  }

  // The daemon tells of records, but not of the code that they cite.
  const files = vscode.workspace.createFileSystemWatcher("**");
  const onFile = (uri: vscode.Uri) => {
    noteMemoryOf(uri);
    if (!uri.path.includes("/.git/")) void refresh();
  };
  const onFolders = () => {
    void refresh();
    void findMemories().then(refresh);
  };
  context.subscriptions.push(
    daemon,
    stale,
    files,
    files.onDidChange(onFile),
    files.onDidCreate(onFile),
    files.onDidDelete(onFile),
    daemon.onChange((topic) => topic === "approvals" || refresh()),
    vscode.workspace.onDidSaveTextDocument(refresh),
    vscode.workspace.onDidChangeWorkspaceFolders(onFolders),
    vscode.window.onDidChangeWindowState(({ focused }) => focused && refresh()),
    registerReview(daemon),
    registerApprovals(daemon),
    registerInstructions(daemon),
    registerInbox(daemon),
    command("cairn.search", () => search(daemon)),
    command("cairn.remember", () => remember(daemon)),
    command("cairn.refresh", () => start().then(onFolders)),
  );
  onFolders();
  // Approvals need no memory. Where Cairn is not installed, there are none.
  daemon.follow().catch(() => {});
}

export async function deactivate(): Promise<void> {
  if (languageClient?.isRunning()) await languageClient.stop();
}
