// Wires the parts together. In a workspace without a memory, nothing is started.
import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { registerApprovals } from "./approvals";
import { cairnCommand, Daemon, findPlaces, runCairn } from "./daemon";
import { registerInbox } from "./inbox";
import { registerInstructions } from "./instructions";
import { registerNotes } from "./notes";
import { findMemories, memoryRoots, noteMemoryAt, noteOwnMemory } from "./projects";
import { remember } from "./remember";
import { Repeater } from "./repeater";
import { registerReview } from "./review";
import { search } from "./search";
import { StaleView } from "./stale";
import { showFailure, withoutIcons } from "./text";
import { command, openAt } from "./workspace";

const LOOK_MS = 5000;
// Searching for memories walks the whole workspace.
const SEARCH_MS = 60_000;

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
  // Fires when the records have changed, or the projects that have them.
  const changed = new vscode.EventEmitter<void>();
  let roots: string[] = [];

  async function look(): Promise<void> {
    if (daemon.isConnected) {
      // A broken connection is a change of its own.
      const watched = await daemon.read("memory.roots", {}).catch(() => ({ items: [] }));
      for (const { root } of watched.items) noteMemoryAt(root);
    }
    const before = roots;
    roots = memoryRoots();
    if (roots.join("\0") !== before.join("\0")) {
      void vscode.commands.executeCommand("setContext", "cairn.hasMemory", roots.length > 0);
      if (!before.length) await start().catch(showFailure);
      changed.fire();
    }
    await stale.refresh();
  }

  async function start(): Promise<void> {
    await daemon.start();
    // A server that cannot start would be tried five times, and its reason would not be shown.
    if (!languageClient) await runCairn("lsp", "--check");
    languageClient ??= startLanguageServer();
  }

  const looks = new Repeater(look, LOOK_MS);
  const refresh = () => looks.request();
  const searches = new Repeater(() => findMemories().then(refresh), SEARCH_MS);
  const refreshAll = () => {
    refresh();
    searches.request();
    changed.fire();
  };
  // The daemon tells of records, but not of the code that they cite.
  const files = vscode.workspace.createFileSystemWatcher("**");
  const onFile = (uri: vscode.Uri) => uri.path.includes("/.git/") || refresh();
  context.subscriptions.push(
    daemon,
    stale,
    changed,
    looks,
    searches,
    files,
    files.onDidChange(onFile),
    files.onDidDelete(onFile),
    files.onDidCreate((uri) => {
      noteMemoryAt(uri.fsPath);
      onFile(uri);
    }),
    daemon.onChange((topic) => {
      if (topic === "approvals") return;
      refresh();
      changed.fire();
    }),
    vscode.workspace.onDidSaveTextDocument(refresh),
    vscode.workspace.onDidChangeWorkspaceFolders(refreshAll),
    vscode.window.onDidChangeWindowState(({ focused }) => focused && refresh()),
    registerReview(daemon),
    registerApprovals(daemon),
    registerNotes(daemon, changed.event),
    registerInstructions(daemon, changed.event),
    registerInbox(daemon, changed.event),
    command("cairn.search", () => search(daemon)),
    command("cairn.remember", () => remember(daemon)),
    command("cairn.refresh", () => start().then(refreshAll)),
    command("cairn.openFile", openAt),
  );
  refreshAll();
  findPlaces().then(
    ({ socket, own_memory }) => {
      daemon.follow(socket); // Approvals need no memory.
      noteOwnMemory(own_memory);
      refresh();
    },
    () => {}, // Cairn is not installed, which only a workspace with a memory is told.
  );
}

export async function deactivate(): Promise<void> {
  if (languageClient?.isRunning()) await languageClient.stop();
}
