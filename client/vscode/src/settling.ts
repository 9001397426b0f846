// The ways to settle a stale record. Each says what it did, or nothing if the user backed out.
import * as vscode from "vscode";
import { ResponseError } from "vscode-languageclient/node";
import type { Refusal, StaleRecord } from "./api";
import { type Daemon, patiently } from "./daemon";
import { askUntilStored } from "./remember";
import { messageOf, notice, oneLine, withoutIcons } from "./text";
import { requireSaved } from "./workspace";

export interface Stale {
  root: string;
  record: StaleRecord;
}

export const A_PLACE = "path::name or path:12-30, from the project's top";

function which({ root, record }: Stale) {
  requireSaved([record.file, ...record.sources.flatMap(({ check }) => check?.file ?? [])]);
  return { root, id: record.id, expected_hash: record.content_hash };
}

/** Where the daemon refuses, this asks for the code's new place, or for a claim's correction. */
export async function keep(
  daemon: Daemon,
  stale: Stale,
  requireAsShown: () => Promise<void>,
  references: Record<string, string> = {},
  corrections: Record<number, string> = {},
): Promise<string | undefined> {
  const { record } = stale;
  await requireAsShown();
  try {
    await daemon.write("memory.reaffirm", { ...which(stale), references, corrections });
    return `kept “${record.title}”`;
  } catch (error) {
    const refusal: Refusal = (error instanceof ResponseError && error.data) || {};
    const { source_id: sourceId, contradicted: [ordinal] = [] } = refusal;
    if (sourceId) {
      const box = {
        title: "Where is the code now?",
        prompt: notice(
          `${refusal.reason}. If it has no new place, supersede or retire the record.`,
        ),
        placeHolder: A_PLACE,
        value: refusal.guess ?? "",
      };
      return askUntilStored(box, (place) =>
        keep(daemon, stale, requireAsShown, { ...references, [sourceId]: place }, corrections),
      );
    }
    if (ordinal === undefined) throw error;
    const box = {
      title: "What should the claim say?",
      prompt: notice(messageOf(error)),
      value: record.claims.find((claim) => claim.ordinal === ordinal)?.text ?? "",
    };
    return askUntilStored(box, (text) =>
      keep(daemon, stale, requireAsShown, references, { ...corrections, [ordinal]: text }),
    );
  }
}

async function chosenAmong(guesses: string[]): Promise<string[] | null> {
  if (!guesses.length) return null;
  const chosen = await vscode.window.showQuickPick(
    guesses.map((guess) => ({ label: withoutIcons(guess), guess })),
    { title: "This may be other code. Tick what it should cite.", canPickMany: true },
  );
  if (!chosen) throw new Error("choose what it cites");
  return chosen.length ? chosen.map(({ guess }) => guess) : null;
}

export async function supersede(daemon: Daemon, stale: Stale): Promise<string | undefined> {
  const { record } = stale;
  const { root, id } = which(stale);
  const look = () => patiently(daemon.read("memory.successor_sources", { root, id }));
  const { kept, lost } = await look();
  const named = (sources: { reference: string }[]) => sources.map((s) => s.reference).join(", ");
  const prompt = ["what is true now?"];
  const gone = lost.filter(({ guess }) => !guess);
  if (gone.length) prompt.push(`The cited code is gone: ${named(gone)}.`);
  if (kept.length) prompt.push(`It will cite ${named(kept)}.`);
  const box = {
    title: `Supersede “${oneLine(record.title)}”`,
    prompt: notice(prompt.join(" ")),
    value: record.claims.length === 1 ? record.claims[0]?.text : "",
  };
  const successor = await askUntilStored(box, async (title) => {
    // Asked again, since lines may have shifted while the box was open.
    const sources = await chosenAmong((await look()).lost.flatMap(({ guess }) => guess ?? []));
    return daemon.write("memory.supersede", {
      ...which(stale),
      title,
      same_sources: true,
      sources,
    });
  });
  if (!successor) return undefined;
  const cited = named(successor.sources.filter(({ reference }) => reference !== "N/A"));
  return `superseded “${record.title}”; the new record cites ${cited || "nothing"}`;
}

export async function retire(daemon: Daemon, stale: Stale): Promise<string> {
  await daemon.write("memory.update", { ...which(stale), status: "superseded" });
  return `retired “${stale.record.title}”; its file stays as history`;
}

/** Keeping pins every stale source, also those whose diff is not the one on screen. */
export async function confirmsAll({ record }: Stale): Promise<boolean> {
  if (record.sources.length === 1) return true;
  const detail = record.sources.map((each) => oneLine(each.reference)).join("\n");
  const question = "Keeping the record confirms it for all of its stale sources.";
  return Boolean(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Keep"));
}
