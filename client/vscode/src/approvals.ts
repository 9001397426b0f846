// The tool calls that agents wait on. One is answered only where all of it is shown.
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Approval } from "./api";
import type { Daemon } from "./daemon";
import { notice, oneLine, visible } from "./text";
import { closeTabs, command } from "./workspace";

// Also the id of the documents' language, which wraps long lines.
const SCHEME = "cairn-approval";

function textOf({ tool, root, command, path, reason, run_id, group_key }: Approval): string {
  const lines = [`An agent asks to use ${oneLine(tool)} in ${oneLine(root)}`, oneLine(reason)];
  if (path !== null) lines.push("", "Path:", visible(path));
  if (command !== null) lines.push("", "Command:", visible(command));
  if (run_id !== null) lines.push("", "An answer for the run covers:", visible(group_key));
  return `${lines.join("\n")}\n`;
}

// They stand below the last line, so that nobody answers without scrolling past the whole command.
function answersTo(approval: Approval, row: number): vscode.CodeLens[] {
  const answers = [
    ["$(close) Deny", "deny", "once"],
    ["$(check) Allow", "allow", "once"],
  ];
  if (approval.run_id !== null) {
    const group = "for the rest of the run";
    answers.push([`Deny ${group}`, "deny", "group"], [`Allow ${group}`, "allow", "group"]);
  }
  return answers.map(
    ([title = "", effect, scope]) =>
      new vscode.CodeLens(new vscode.Range(row, 0, row, 0), {
        title,
        command: "cairn.answerApproval",
        arguments: [approval.id, effect, scope],
      }),
  );
}

export function registerApprovals(daemon: Daemon): vscode.Disposable {
  let pending: Approval[] = [];
  let looks = 0;
  const toasts = new Map<number, () => void>();
  const changed = new vscode.EventEmitter<void>();
  const status = vscode.window.createStatusBarItem("approvals");
  status.name = "Cairn: approvals";
  status.command = "cairn.showApproval";
  status.backgroundColor = new vscode.ThemeColor("statusBarItem.warningBackground");
  const view = vscode.window.createTreeView<Approval>("cairn.approvals", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: () => pending,
      getTreeItem: (approval) => ({
        id: `${approval.id}`,
        label: oneLine(approval.command ?? approval.path ?? approval.tool),
        description: oneLine(`${approval.tool} in ${basename(approval.root)}`),
        tooltip: textOf(approval),
        iconPath: new vscode.ThemeIcon("shield"),
        command: { command: "cairn.showApproval", title: "", arguments: [approval.id] },
      }),
    },
  });
  const pendingAt = (uri: vscode.Uri) => pending.find(({ id }) => `${id}` === uri.query);

  async function refresh(): Promise<void> {
    const look = ++looks;
    const { items } = daemon.isConnected
      ? await daemon.read("approvals.list", { status: "pending", limit: 1000 })
      : { items: [] };
    if (look !== looks) return;
    const arrived = items.find((each) => !pending.some(({ id }) => id === each.id));
    pending = items;
    changed.fire();
    status.text = `$(shield) ${items.length} to approve`;
    if (items.length) status.show();
    else status.hide();
    void vscode.commands.executeCommand("setContext", "cairn.hasApprovals", items.length > 0);
    for (const [id, dismiss] of toasts) {
      if (items.some((each) => each.id === id)) continue;
      dismiss();
      toasts.delete(id);
    }
    if (arrived) announce(arrived);
    await closeTabs((uri) => uri.scheme === SCHEME && !pendingAt(uri));
  }

  // Only a notification of progress can be taken back.
  function announce({ id, tool, root }: Approval): void {
    const message = notice(`an agent asks to use ${tool} in ${basename(root)}.`);
    const title = `${message} [Review](command:cairn.showApproval?${id})`;
    void vscode.window.withProgress(
      { location: vscode.ProgressLocation.Notification, title },
      () => new Promise<void>((dismiss) => toasts.set(id, dismiss)),
    );
  }

  async function show(id = pending[0]?.id): Promise<void> {
    const uri = vscode.Uri.from({ scheme: SCHEME, path: `/Approval ${id}`, query: `${id}` });
    if (!pendingAt(uri)) throw new Error("that approval is no longer pending");
    const document = await vscode.workspace.openTextDocument(uri);
    await vscode.window.showTextDocument(
      await vscode.languages.setTextDocumentLanguage(document, SCHEME),
    );
  }

  async function answer(id: number, effect: string, scope: string): Promise<void> {
    // A rule may overrule the answer, so the outcome is told.
    const { status, reason } = await daemon.write("approvals.answer", { id, effect, scope });
    void vscode.window.showInformationMessage(notice(`approval ${id} is ${status}: ${reason}`));
  }

  return vscode.Disposable.from(
    changed,
    status,
    view,
    daemon.onChange((topic) => {
      // Only a broken connection fails this, and that is a change of its own.
      if (topic !== "memory") refresh().catch(() => {});
    }),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: async (uri) =>
        textOf(await daemon.read("approvals.get", { id: Number(uri.query) })),
    }),
    vscode.languages.registerCodeLensProvider(
      { scheme: SCHEME },
      {
        onDidChangeCodeLenses: changed.event,
        provideCodeLenses({ uri, lineCount }) {
          const approval = pendingAt(uri);
          return approval ? answersTo(approval, lineCount - 1) : [];
        },
      },
    ),
    command("cairn.showApproval", show),
    command("cairn.answerApproval", answer),
  );
}
