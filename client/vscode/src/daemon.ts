// The connection to the daemon's socket.
import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { homedir } from "node:os";
import { promisify } from "node:util";
import * as vscode from "vscode";
import * as rpc from "vscode-languageclient/node";
import type { Reads, Writes } from "./api";

const RETRY_MS = 2000;
const PATIENCE_MS = 2000;

export function cairnCommand(): string {
  return vscode.workspace.getConfiguration("cairn").get("command", "cairn");
}

/** Gives what the command prints, or fails with its complaint. */
export async function runCairn(...words: string[]): Promise<string> {
  try {
    // Not in the workspace, where a relative PATH could find a program of the repository's.
    return (await promisify(execFile)(cairnCommand(), words, { cwd: homedir() })).stdout;
  } catch (error) {
    const complaint = (error as { stderr?: string }).stderr?.trim().replace(/^cairn: /, "");
    throw new Error(
      complaint || `cannot run ${cairnCommand()}; install Cairn, or set cairn.command`,
    );
  }
}

export async function findPlaces(): Promise<{ socket: string; own_memory: string }> {
  return JSON.parse(await runCairn("socket-path", "--json"));
}

/** For an answer that the user waits on. If it is slow, a notification says so until it comes. */
export function patiently<T>(answer: Promise<T>): Promise<T> {
  const location = vscode.ProgressLocation.Notification;
  const title = "Cairn: waiting for the daemon. If it hangs, run `cairn restart`.";
  const timer = setTimeout(
    () => vscode.window.withProgress({ location, title }, () => answer.catch(() => {})),
    PATIENCE_MS,
  );
  return answer.finally(() => clearTimeout(timer));
}

export class Daemon implements vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<string>();
  /** Gives an event's topic, or `connection` when all must be read afresh. */
  readonly onChange = this.changes.event;
  private link: rpc.MessageConnection | undefined;
  private attempts: Promise<unknown> = Promise.resolve();
  private retry: NodeJS.Timeout | undefined;
  private isDisposed = false;

  get isConnected(): boolean {
    return this.link !== undefined;
  }

  /** Connects, and starts the daemon if none runs. */
  async start(): Promise<rpc.MessageConnection> {
    return this.link ?? this.attach(JSON.parse(await runCairn("start", "--json")).socket);
  }

  /** Connects whenever a daemon runs, and starts none. */
  follow(socket: string): void {
    this.awaitDaemon(socket);
  }

  async read<M extends keyof Reads>(
    method: M,
    params: object,
    token?: vscode.CancellationToken,
  ): Promise<Reads[M]> {
    const link = await this.start();
    return token ? link.sendRequest(method, params, token) : link.sendRequest(method, params);
  }

  write<M extends keyof Writes>(method: M, params: object): Promise<Writes[M]> {
    return patiently(this.send(method, { ...params, idempotency_key: randomUUID() }));
  }

  /** Sent once more if the connection breaks. The key keeps that from having a second effect. */
  private async send<T>(method: string, keyed: object): Promise<T> {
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
    clearTimeout(this.retry);
    this.link?.end();
    this.changes.dispose();
  }

  // Watching the socket's folder would not do: the file appears before the daemon listens on it,
  // and the folder itself may not exist yet.
  private awaitDaemon(path: string): void {
    clearTimeout(this.retry);
    if (this.link || this.isDisposed) return;
    this.attach(path).catch(() => {
      clearTimeout(this.retry);
      this.retry = setTimeout(() => this.awaitDaemon(path), RETRY_MS);
    });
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
    this.link = link;
    this.changes.fire("connection");
    return link;
  }
}
