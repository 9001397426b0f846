// Keeps something current without relying on any one event. VS Code's watcher loses what happens in
// a folder that was just made, and never reports what `files.watcherExclude` names.
import * as vscode from "vscode";

// A build writes files without pause.
const REST_MS = 1000;
// Unasked, a job takes about a hundredth of the time.
const IDLE_FACTOR = 100;
// The longest pause, in multiples of the shortest. A window without the focus always takes it.
const MOST_IDLE_FACTOR = 12;

/** Runs a job soon after each request, and also unasked. Two runs never overlap. */
export class Repeater implements vscode.Disposable {
  private timer: NodeJS.Timeout | undefined;
  private isBusy = false;
  private isWanted = false;
  private isDisposed = false;

  constructor(
    private readonly job: () => Promise<void>,
    private readonly idleMs: number,
  ) {}

  request(): void {
    this.isWanted = true;
    if (!this.isBusy) void this.run();
  }

  dispose(): void {
    this.isDisposed = true;
    clearTimeout(this.timer);
  }

  private async run(): Promise<void> {
    clearTimeout(this.timer);
    if (this.isDisposed) return;
    this.isBusy = true;
    this.isWanted = false;
    const began = performance.now();
    await this.job().catch(console.error);
    const took = performance.now() - began;
    this.timer = setTimeout(() => this.afterRest(took), Math.max(REST_MS, took));
  }

  private afterRest(took: number): void {
    this.isBusy = false;
    const wished = vscode.window.state.focused ? this.idleMs + took * IDLE_FACTOR : Infinity;
    const idle = Math.min(wished, this.idleMs * MOST_IDLE_FACTOR);
    this.timer = setTimeout(() => this.run(), this.isWanted ? 0 : idle);
  }
}
