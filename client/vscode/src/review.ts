// One stale record as a diff of the code that it cites, with the ways to settle it.
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Claim, StaleSource } from "./api";
import { type Daemon, patiently } from "./daemon";
import { confirmsAll, keep, retire, type Stale, supersede } from "./settling";
import { notice, oneLine } from "./text";
import { closeTabs, command, openAt } from "./workspace";

const SCHEME = "cairn-review";

interface Review extends Stale {
  source: StaleSource;
}

function row(icon: string, label: string, more: Partial<vscode.TreeItem> = {}): vscode.TreeItem {
  return { label: oneLine(label), iconPath: new vscode.ThemeIcon(icon), ...more };
}

function withImpact({ text, impact, change }: Claim): string {
  if (!change?.stated) return impact ? `${text} (${impact})` : text;
  return `${text} (${impact}: ${change.stated} is ${change.now ? `now ${change.now}` : "gone"})`;
}

type Side = "old" | "new";

/** One side of the diff: the cited code, and below it what changed around it, such as a constant. */
function linesOf(source: StaleSource, side: Side): { text: string; line?: number }[] {
  return [source, ...source.around].flatMap((versions, place) => {
    const { text, first_line = 1 } = versions[side] ?? {};
    const lines = text?.split("\n").map((text, row) => ({ text, line: first_line + row })) ?? [];
    return place ? [{ text: "" }, { text: "⋯ outside the cited code ⋯" }, ...lines] : lines;
  });
}

/** The lines of one side that bear on a claim, each with that claim beside it. */
function marksOf({ record, source }: Review, side: Side): vscode.DecorationOptions[] {
  const lines = linesOf(source, side);
  return record.claims.flatMap(({ change: worst, ordinal }) => {
    const change = worst && [worst, ...worst.others].find((each) => each.source_id === source.id);
    if (!change || change.impact === "elsewhere") return [];
    const { impact } = change;
    const contentText = record.claims.length > 1 ? `← claim ${ordinal}: ${impact}` : `← ${impact}`;
    return change.lines
      .filter((each) => each.side === side)
      .map(({ line }) => lines.findIndex((each) => each.line === line))
      .filter((row) => row >= 0)
      .map((row) => ({
        range: new vscode.Range(row, 0, row, 0),
        renderOptions: { after: { contentText } },
      }));
  });
}

/** Where a long diff opens. A line that was only removed is near the same row of the new side. */
function firstMarked(review: Review): vscode.Range | undefined {
  return (marksOf(review, "new")[0] ?? marksOf(review, "old")[0])?.range;
}

function sideOf(uri: vscode.Uri): Side {
  return uri.path.startsWith("/old/") ? "old" : "new";
}

function keepingOf({ record, source }: Review): string {
  if (source.needs_place) return "Keep: say where it is now";
  return record.impact === "contradicted" ? "Keep: correct the claim" : "Keep: it still holds";
}

/** What stands below the claims: the answers, and then what changed the code. */
function rowsOf(review: Review): vscode.TreeItem[] {
  const { source } = review;
  const action = (icon: string, title: string, name: string) =>
    row(icon, title, { command: { command: name, title } });
  const rows = [
    action("check", keepingOf(review), "cairn.keep"),
    action("replace", "Supersede: say what is true now", "cairn.supersede"),
    action("archive", "Retire: it no longer applies", "cairn.retire"),
    action("go-to-file", "Open the record", "cairn.edit"),
  ];
  if (!source.new) rows.push(row("error", `Gone: ${source.check?.reason ?? source.reference}`));
  if (!source.old) rows.push(row("info", "Git lacks the code as it was cited"));
  if (source.uncommitted) rows.push(row("edit", "Changed by uncommitted edits"));
  for (const { id, subject, author, date } of source.commits) {
    const description = oneLine(`${id.slice(0, 7)} ${author}, ${date.slice(0, 10)}`);
    rows.push(row("git-commit", subject, { description }));
  }
  return rows;
}

function activeKey(): string {
  const input = vscode.window.tabGroups.activeTabGroup.activeTab?.input;
  const isOurs = input instanceof vscode.TabInputTextDiff && input.modified.scheme === SCHEME;
  return isOurs ? input.modified.query : "";
}

export function registerReview(daemon: Daemon): vscode.Disposable {
  // By the query of the diff's two URIs. What is settled is what was shown, not what is newest.
  const reviews = new Map<string, Review>();
  const changed = new vscode.EventEmitter<void>();
  const claims = vscode.window.createTreeView<vscode.TreeItem>("cairn.claims", {
    treeDataProvider: {
      onDidChangeTreeData: changed.event,
      getChildren: () => (shown ? rowsOf(shown) : []),
      getTreeItem: (item) => item,
    },
  });
  let shown: Review | undefined;
  const colour = new vscode.ThemeColor("editorWarning.foreground");
  // The words follow the line, which may be wider than its pane. The bar is always in view.
  const mark = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    after: { margin: "0 0 0 2em", color: colour },
    borderColor: colour,
    borderStyle: "solid",
    borderWidth: "0 0 0 3px",
  });

  function markLines(editors: readonly vscode.TextEditor[]): void {
    for (const editor of editors) {
      const { uri } = editor.document;
      const review = uri.scheme === SCHEME && reviews.get(uri.query);
      if (review) editor.setDecorations(mark, marksOf(review, sideOf(uri)));
    }
  }

  function showClaims(): void {
    if (shown === reviews.get(activeKey())) return;
    shown = reviews.get(activeKey());
    const said = shown?.record.claims.map(withImpact).join(" ") || shown?.record.title;
    claims.message = oneLine(said ?? "");
    changed.fire();
    void vscode.commands.executeCommand("setContext", "cairn.isReviewing", shown !== undefined);
  }

  async function load(root: string, id: string, details: boolean) {
    return (await patiently(daemon.read("memory.review", { root, ids: [id], details }))).items[0];
  }

  async function open(root: string, id: string, sourceId: string): Promise<void> {
    const record = await load(root, id, true);
    const source = record?.sources.find((each) => each.id === sourceId) ?? record?.sources[0];
    if (!record || !source) throw new Error("that record is no longer stale");
    await close((each) => each.record.file === record.file && each.source.id === source.id);
    const key = `review-${Date.now()}`;
    // The file's name gives the diff its language.
    const name = basename(source.check?.file ?? source.reference.replace(/[:#].*/s, ""));
    const side = (side: string) =>
      vscode.Uri.from({ scheme: SCHEME, path: `/${side}/${name}`, query: key });
    const review = { root, record, source };
    reviews.set(key, review);
    const title = `${oneLine(record.title)} (cited ↔ now)`;
    await vscode.commands.executeCommand("vscode.diff", side("old"), side("new"), title, {
      selection: firstMarked(review),
    });
  }

  async function close(isDone: (review: Review) => boolean): Promise<void> {
    const keys = [...reviews].filter(([, review]) => isDone(review)).map(([key]) => key);
    await closeTabs((uri) => uri.scheme === SCHEME && keys.includes(uri.query));
  }

  /** A button in a diff's title gives its URI. Other callers mean the active one. */
  function reviewAt(place?: vscode.Uri): Review {
    const review = reviews.get(place?.query ?? activeKey());
    if (!review) throw new Error("open a record from the view of stale records first");
    return review;
  }

  async function requireAsShown({ root, record, source }: Review): Promise<void> {
    const code = (each?: Review["record"]) =>
      JSON.stringify(each?.sources.map((s) => [s.id, s.new, s.around]));
    if (code(await load(root, record.id, false)) !== code(record)) {
      await open(root, record.id, source.id);
      throw new Error("the code has changed again; this is the new diff");
    }
  }

  async function keepAsShown(review: Review): Promise<string | undefined> {
    if (!(await confirmsAll(review))) return undefined;
    return keep(daemon, review, () => requireAsShown(review));
  }

  function settling(name: string, settle: (review: Review) => Promise<string | undefined>) {
    return command(name, async (place?: vscode.Uri) => {
      const review = reviewAt(place);
      const outcome = await settle(review);
      if (!outcome) return;
      await close((each) => each.record.file === review.record.file);
      void vscode.window.showInformationMessage(notice(outcome));
    });
  }

  return vscode.Disposable.from(
    changed,
    claims,
    mark,
    vscode.window.onDidChangeVisibleTextEditors(markLines),
    vscode.window.tabGroups.onDidChangeTabs(showClaims),
    vscode.window.tabGroups.onDidChangeTabGroups(showClaims),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent(uri) {
        const source = reviews.get(uri.query)?.source;
        const lines = source ? linesOf(source, sideOf(uri)) : [];
        return lines.map(({ text }) => text).join("\n");
      },
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme === SCHEME) reviews.delete(uri.query);
    }),
    command("cairn.review", open),
    settling("cairn.keep", keepAsShown),
    settling("cairn.supersede", (review) => supersede(daemon, review)),
    settling("cairn.retire", (review) => retire(daemon, review)),
    command("cairn.edit", (place?: vscode.Uri) => {
      const { record } = reviewAt(place);
      return openAt(record.file, record.claims[0]?.line);
    }),
  );
}
