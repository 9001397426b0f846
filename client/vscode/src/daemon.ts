// The connection to the daemon's socket.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { type FSWatcher, watch } from "node:fs";
import { connect } from "node:net";
import { homedir } from "node:os";
import { dirname } from "node:path";
import { promisify } from "node:util";
import * as vscode from "vscode";
import * as rpc from "vscode-languageclient/node";
import type { Reads, Writes } from "./api";

export function cairnCommand(): string {
  return vscode.workspace.getConfiguration("cairn").get("command", "cairn");
}

/** Runs `cairn ACTION`, which prints where the socket is. */
async function socketPath(action: "start" | "socket-path"): Promise<string> {
  try {
    // Not in the workspace, where a relative PATH could find a program of the repository's.
    const run = await promisify(execFile)(cairnCommand(), [action, "--json"], { cwd: homedir() });
    return JSON.parse(run.stdout).socket;
  } catch (error) {
    const complaint = (error as { stderr?: string }).stderr?.trim().replace(/^cairn: /, "");
    throw new Error(
      complaint || `cannot run ${cairnCommand()}; install Cairn, or set cairn.command`,
    );
  }
}

export class Daemon implements vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<string>();
  /** Gives an event's topic, or `connection` when all must be read afresh. */
  readonly onChange = this.changes.event;
  private link: rpc.MessageConnection | undefined;
  private attempts: Promise<unknown> = Promise.resolve();
  private watcher: FSWatcher | undefined;
  private isDisposed = false;

  get isConnected(): boolean {
    return this.link !== undefined;
  }

  /** Connects, and starts the daemon if none runs. */
  async start(): Promise<rpc.MessageConnection> {
    return this.link ?? this.attach(await socketPath("start"));
  }

  /** Connects whenever a daemon runs, and starts none. */
  async follow(): Promise<void> {
    this.awaitDaemon(await socketPath("socket-path"));
  }

  async read<M extends keyof Reads>(
    method: M,
    params: object,
    token?: vscode.CancellationToken,
  ): Promise<Reads[M]> {
    const link = await this.start();
    return token ? link.sendRequest(method, params, token) : link.sendRequest(method, params);
  }

  /** Sent once more if the connection breaks. The key keeps that from having a second effect. */
  async write<M extends keyof Writes>(method: M, params: object): Promise<Writes[M]> {
    const keyed = { ...params, idempotency_key: randomUUID() };
    const link = await this.start();
    try {
      return await link.sendRequest(method, keyed);
    } catch (error) {
      if (this.link === link) throw error;
      return (await this.start()).sendRequest(method, keyed);
    }
  }

  dispose(): void {
    this.isDisposed = true;
    this.watcher?.close();
    this.link?.end();
    this.changes.dispose();
  }

  // The socket's folder changes when a daemon starts, so there is no need to poll.
  private awaitDaemon(path: string): void {
    if (this.link || this.isDisposed) return;
    const attempt = () => void this.attach(path).catch(() => {});
    this.watcher?.close();
    try {
      this.watcher = watch(dirname(path), attempt).on("error", () => {});
    } catch {
      return; // No daemon has ever run here.
    }
    attempt();
  }

  // One attempt at a time, so that there is never a second connection.
  private attach(path: string): Promise<rpc.MessageConnection> {
    const attempt = this.attempts.then(() => this.link ?? this.open(path));
    this.attempts = attempt.catch(() => {});
    return attempt;
  }

  private async open(path: string): Promise<rpc.MessageConnection> {
    const socket = connect(path);
    await once(socket, "connect");
    const link = rpc.createMessageConnection(
      new rpc.SocketMessageReader(socket),
      new rpc.SocketMessageWriter(socket),
    );
    link.onNotification("event", ({ topic }: { topic: string }) => {
      if (topic === "overflow") socket.destroy();
      else this.changes.fire(topic);
    });
    link.onClose(() => {
      link.dispose();
      if (this.link !== link) return;
      this.link = undefined;
      this.changes.fire("connection");
      this.awaitDaemon(path);
    });
    link.listen();
    await link.sendRequest("subscribe", { topics: ["memory", "approvals"] });
    this.watcher?.close();
    this.link = link;
    this.changes.fire("connection");
    return link;
  }
}
