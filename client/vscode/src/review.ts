// One stale record as a diff of the code that it cites, with the two ways to settle it.
import { basename } from "node:path";
import * as vscode from "vscode";
import type { StaleRecord, StaleSource } from "./api";
import type { Daemon } from "./daemon";
import { askForClaim } from "./remember";
import { notice, oneLine } from "./text";
import { closeTabs, command, openAt } from "./workspace";

const SCHEME = "cairn-review";

interface Review {
  root: string;
  record: StaleRecord;
  source: StaleSource;
}

function row(icon: string, label: string, more: Partial<vscode.TreeItem> = {}): vscode.TreeItem {
  return { label: oneLine(label), iconPath: new vscode.ThemeIcon(icon), ...more };
}

/** What stands below the claims: the answers, and then what changed the code. */
function rowsOf({ source }: Review): vscode.TreeItem[] {
  const action = (icon: string, title: string, name: string) =>
    row(icon, title, { command: { command: name, title } });
  const rows = [
    action("check", "Keep: it still holds", "cairn.keep"),
    action("replace", "Supersede: say what is true now", "cairn.supersede"),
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

  function showClaims(): void {
    if (shown === reviews.get(activeKey())) return;
    shown = reviews.get(activeKey());
    const said = shown?.record.claims.map((claim) => claim.text).join(" ") || shown?.record.title;
    claims.message = oneLine(said ?? "");
    changed.fire();
    void vscode.commands.executeCommand("setContext", "cairn.isReviewing", shown !== undefined);
  }

  async function load(root: string, id: string, details: boolean) {
    return (await daemon.read("memory.review", { root, ids: [id], details })).items[0];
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
    reviews.set(key, { root, record, source });
    const title = `${oneLine(record.title)} (cited ↔ now)`;
    await vscode.commands.executeCommand("vscode.diff", side("old"), side("new"), title);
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

  async function keep({ root, record, source }: Review): Promise<void> {
    const code = (each?: StaleRecord) => JSON.stringify(each?.sources.map((s) => [s.id, s.new]));
    if (code(await load(root, record.id, false)) !== code(record)) {
      await open(root, record.id, source.id);
      throw new Error("the code has changed again; this is the new diff");
    }
    if (record.sources.length > 1) {
      const detail = record.sources.map((each) => oneLine(each.reference)).join("\n");
      const question = "Keeping the record confirms it for all of its stale sources.";
      if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, "Keep"))) {
        return;
      }
    }
    const params = { root, id: record.id, expected_hash: record.content_hash };
    await daemon.write("memory.reaffirm", params);
    await settled(record, `kept “${record.title}”`);
  }

  async function supersede({ root, record }: Review): Promise<void> {
    const { sources: cited } = await daemon.read("memory.get", { root, id: record.id });
    const places = cited.flatMap(({ check, reference }) =>
      check?.file && check.state !== "missing" ? [check.now ?? reference] : [],
    );
    const box = {
      title: `Supersede “${oneLine(record.title)}”`,
      prompt: `What is true now? ${places.length ? "It will cite the same code." : "The cited code is gone."}`,
      value: record.claims.length === 1 ? record.claims[0]?.text : "",
    };
    const sources = places.length ? places : null;
    const params = { root, id: record.id, expected_hash: record.content_hash, sources };
    if (await askForClaim(box, (title) => daemon.write("memory.supersede", { ...params, title }))) {
      await settled(record, `superseded “${record.title}”`);
    }
  }

  async function settled(record: StaleRecord, how: string): Promise<void> {
    await close((each) => each.record.file === record.file);
    void vscode.window.showInformationMessage(notice(how));
  }

  return vscode.Disposable.from(
    changed,
    claims,
    vscode.window.tabGroups.onDidChangeTabs(showClaims),
    vscode.window.tabGroups.onDidChangeTabGroups(showClaims),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent(uri) {
        const source = reviews.get(uri.query)?.source;
        return (uri.path.startsWith("/old/") ? source?.old : source?.new)?.text ?? "";
      },
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => {
      if (uri.scheme === SCHEME) reviews.delete(uri.query);
    }),
    command("cairn.review", open),
    command("cairn.keep", (place?: vscode.Uri) => keep(reviewAt(place))),
    command("cairn.supersede", (place?: vscode.Uri) => supersede(reviewAt(place))),
    command("cairn.edit", (place?: vscode.Uri) => {
      const { record } = reviewAt(place);
      return openAt(record.file, record.claims[0]?.line);
    }),
  );
}
