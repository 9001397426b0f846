// Wires the parts together. In a workspace without a memory, nothing is started.
import { homedir } from "node:os";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import type { InboxItem } from "./api";
import { registerApprovals } from "./approvals";
import { cairnCommand, Daemon, findPlaces, runCairn } from "./daemon";
import { decide, inboxView } from "./inbox";
import { instructionsView } from "./instructions";
import { notesView } from "./notes";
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
// A file that no record cites seldom matters, and a log may change without end.
const UNCITED_MS = 15_000;
const INSTRUCTIONS =
  /\/((agents?|claude|gemini|skill|[^/]*instructions)(\.\w+)?\.md|\.\w*rules|(rules|commands|agents)\/.+\.mdc?)$/i;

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

async function ensureLanguageServer(): Promise<void> {
  // A server that cannot start would be tried five times, and its reason would not be shown.
  if (!languageClient) await runCairn("lsp", "--check");
  languageClient ??= startLanguageServer();
}

/** An instruction file needs no memory. Nobody has asked for Cairn there, so a failure is quiet. */
function onOpen({ uri }: vscode.TextDocument): void {
  if (uri.scheme === "file" && INSTRUCTIONS.test(uri.path)) ensureLanguageServer().catch(() => {});
}

export function activate(context: vscode.ExtensionContext): void {
  const daemon = new Daemon();
  const stale = new StaleView(daemon);
  const lists = [notesView(daemon), instructionsView(daemon), inboxView(daemon)];
  const refreshLists = () => {
    for (const list of lists) list.refresh();
  };
  let roots: string[] = [];
  let changes = 0;
  let lastReviewed = "";

  async function editsIn(root: string): Promise<number | undefined> {
    if (!daemon.isConnected) return undefined;
    // A failure counts as news, so that the review runs and shows it.
    const answer = await daemon
      .read("memory.edits", { root })
      .catch(() => ({ count: -Date.now() }));
    return answer.count;
  }

  /** While nothing changes, it asks only two cheap questions. */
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
      refreshLists();
    }
    const state = JSON.stringify([changes, roots, await Promise.all(roots.map(editsIn))]);
    if (state !== lastReviewed) lastReviewed = (await stale.refresh()) ? state : "";
  }

  async function start(): Promise<void> {
    await daemon.start();
    await ensureLanguageServer();
  }

  const looks = new Repeater(look, LOOK_MS);
  const searches = new Repeater(() => findMemories().then(() => looks.request()), SEARCH_MS);
  const refresh = () => {
    changes++;
    looks.request();
  };
  const refreshViews = () => {
    refresh();
    refreshLists();
  };
  const refreshAll = () => {
    refreshViews();
    searches.request();
  };
  let later: NodeJS.Timeout | undefined;
  const files = vscode.workspace.createFileSystemWatcher("**");
  const onFile = ({ path }: vscode.Uri) => {
    // Of git's own files, only the one that tells of a commit or a switch matters.
    if (path.includes("/.git/") && !path.endsWith("/logs/HEAD")) return;
    looks.request();
    later ??= setTimeout(() => {
      later = undefined;
      refreshViews();
    }, UNCITED_MS);
  };
  context.subscriptions.push(
    daemon,
    stale,
    ...lists,
    looks,
    searches,
    files,
    { dispose: () => clearTimeout(later) },
    files.onDidChange(onFile),
    files.onDidDelete(onFile),
    files.onDidCreate((uri) => {
      noteMemoryAt(uri.fsPath);
      onFile(uri);
    }),
    daemon.onChange((topic) => topic === "approvals" || refreshViews()),
    vscode.workspace.onDidOpenTextDocument(onOpen),
    vscode.workspace.onDidSaveTextDocument(refreshViews),
    vscode.workspace.onDidChangeWorkspaceFolders(refreshAll),
    vscode.window.onDidChangeWindowState(({ focused }) => focused && refreshViews()),
    registerReview(daemon),
    registerApprovals(daemon),
    command("cairn.decide", async (root: string, item: InboxItem) => {
      if (await decide(daemon, root, item)) refreshLists();
    }),
    command("cairn.search", () => search(daemon)),
    command("cairn.remember", () => remember(daemon)),
    command("cairn.refresh", () => start().then(refreshAll)),
    command("cairn.openFile", openAt),
  );
  refreshAll();
  vscode.workspace.textDocuments.forEach(onOpen);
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
