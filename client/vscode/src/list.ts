// A view of plain rows from each project, which is kept current only while it is open.
import * as vscode from "vscode";
import type { Daemon } from "./daemon";
import { memoryRoots } from "./projects";
import { Repeater } from "./repeater";
import { messageOf, oneLine } from "./text";

// For what no event tells of, such as words said to an agent. A listing is too slow to poll.
const IDLE_MS = 600_000;

interface Listing {
  rows: vscode.TreeItem[];
  remarks?: string[];
}

export class ListView implements vscode.Disposable {
  private readonly changed = new vscode.EventEmitter<void>();
  private readonly looks = new Repeater(
    () => this.look().catch((error) => this.show([], messageOf(error))),
    IDLE_MS,
  );
  private readonly view: vscode.TreeView<vscode.TreeItem>;
  private rows: vscode.TreeItem[] = [];

  constructor(
    id: string,
    private readonly daemon: Daemon,
    private readonly ifEmpty: string,
    private readonly load: (root: string) => Promise<Listing>,
  ) {
    this.view = vscode.window.createTreeView<vscode.TreeItem>(id, {
      treeDataProvider: {
        onDidChangeTreeData: this.changed.event,
        getChildren: () => this.rows,
        getTreeItem: (item) => item,
      },
    });
    this.view.onDidChangeVisibility(() => this.refresh());
    this.refresh();
  }

  refresh(): void {
    this.looks.request();
  }

  dispose(): void {
    vscode.Disposable.from(this.looks, this.view, this.changed).dispose();
  }

  private async look(): Promise<void> {
    if (!this.view.visible) return;
    if (!this.daemon.isConnected) return this.show([], "");
    const listings = await Promise.all(memoryRoots().map(this.load));
    // What is global is listed by every project.
    const rows = new Map(listings.flatMap(({ rows }) => rows).map((row) => [row.id, row]));
    const remarks = listings.flatMap(({ remarks }) => remarks ?? []).join(" ");
    this.show([...rows.values()], remarks || (rows.size ? "" : this.ifEmpty));
  }

  private show(rows: vscode.TreeItem[], remark: string): void {
    this.view.message = oneLine(remark);
    // Drawing the same rows again would close a tooltip, and lose a click.
    if (JSON.stringify(rows) === JSON.stringify(this.rows)) return;
    this.rows = rows;
    this.changed.fire();
  }
}
