// The view of stale records, and their count in the status bar.
import { basename } from "node:path";
import * as vscode from "vscode";
import type { StaleRecord, StaleSource } from "./api";
import type { Daemon } from "./daemon";
import { folderLabel, memoryRoots } from "./projects";
import { messageOf, oneLine } from "./text";

const MOST_RECORDS = 200;

interface Node {
  root: string;
  record: StaleRecord;
  // Set on the children of a record that has several stale sources.
  source?: StaleSource;
}

/** A narrow side bar hides a row's description, so the icon tells the impact too. */
function iconOf({ impact }: StaleRecord, source?: StaleSource): vscode.ThemeIcon {
  const icon = (name: string, colour: string) =>
    new vscode.ThemeIcon(name, new vscode.ThemeColor(colour));
  if (source?.check?.state === "missing") return icon("diff-removed", "list.errorForeground");
  if (impact === "contradicted") return icon("error", "list.errorForeground");
  if (impact === "elsewhere") return icon("circle-outline", "descriptionForeground");
  return icon("diff-modified", "list.warningForeground");
}

export class StaleView implements vscode.TreeDataProvider<Node>, vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.changed.event;
  private readonly view = vscode.window.createTreeView("cairn.stale", { treeDataProvider: this });
  private readonly status = vscode.window.createStatusBarItem("stale");
  private nodes: Node[] = [];

  constructor(private readonly daemon: Daemon) {
    this.status.name = "Cairn: stale records";
  }

  getChildren(parent?: Node): Node[] {
    return parent ? parent.record.sources.map((source) => ({ ...parent, source })) : this.nodes;
  }

  getTreeItem({ root, record, source }: Node): vscode.TreeItem {
    const shown = source ?? record.sources[0];
    const item = new vscode.TreeItem(oneLine(source?.reference ?? record.title));
    item.id = JSON.stringify([root, record.id, source?.id]);
    const facts = source
      ? [source.check?.state]
      : [
          folderLabel(root),
          record.audience !== "team" && record.audience,
          shown?.check?.state === "missing" ? "missing" : record.impact,
          basename(shown?.reference ?? ""),
        ];
    item.description = oneLine(facts.filter(Boolean).join(" · "));
    const claims = record.claims.map(({ text }) => `• ${text}`);
    item.tooltip = [record.title, item.description, ...claims].map(oneLine).join("\n");
    item.iconPath = iconOf(record, shown);
    item.command = { command: "cairn.review", title: "", arguments: [root, record.id, shown?.id] };
    if (!source && record.sources.length > 1) {
      item.collapsibleState = vscode.TreeItemCollapsibleState.Expanded;
    }
    return item;
  }

  /** Says whether the answer is final, so that only a change calls for another. */
  async refresh(): Promise<boolean> {
    const roots = memoryRoots();
    try {
      if (!roots.length) this.status.hide();
      else if (!this.daemon.isConnected) this.showUnknown("The daemon is not running.");
      else return await this.review(roots);
      return true;
    } catch (error) {
      this.showUnknown(messageOf(error));
      return false;
    }
  }

  dispose(): void {
    vscode.Disposable.from(this.view, this.status, this.changed).dispose();
  }

  private async review(roots: string[]): Promise<boolean> {
    const queues = await Promise.all(
      roots.map((root) =>
        this.daemon.read("memory.review", { root, limit: MOST_RECORDS, details: false }),
      ),
    );
    const nodes = queues.flatMap(({ root, items }) => items.map((record) => ({ root, record })));
    const total = queues.reduce((sum, queue) => sum + queue.total, 0);
    const unchecked = queues.reduce((sum, queue) => sum + queue.unchecked, 0);
    const remarks = [];
    if (total > nodes.length) remarks.push(`These are the first ${nodes.length} of ${total}.`);
    if (unchecked) remarks.push(`${unchecked} sources could not be checked yet.`);
    else if (!total) remarks.push("No record is stale.");
    const icon = total || unchecked ? "warning" : "check";
    this.show(nodes, total, `$(${icon}) Cairn: ${total}${unchecked ? "+" : ""} stale`, remarks);
    this.status.command = "cairn.stale.focus";
    return !unchecked;
  }

  private showUnknown(reason: string): void {
    this.show([], 0, "$(debug-disconnect) Cairn", [oneLine(reason)]);
    this.status.command = "cairn.refresh";
  }

  private show(nodes: Node[], total: number, status: string, remarks: string[]): void {
    // Drawing the same rows again would close a tooltip, and lose a click.
    if (JSON.stringify(nodes) !== JSON.stringify(this.nodes)) {
      this.nodes = nodes;
      this.changed.fire();
    }
    this.view.message = remarks.join(" ");
    this.view.badge = { value: total, tooltip: `${total} stale` };
    this.status.text = status;
    this.status.tooltip = remarks.join(" ") || "Records whose code has changed since";
    this.status.show();
  }
}
