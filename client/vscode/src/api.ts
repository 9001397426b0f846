// The parts of the daemon's API that the extension uses. docs/api/ has all of it.

export interface Summary {
  id: string;
  file: string;
  title: string;
  kind: string;
  audience: "team" | "personal" | "global";
  instruction: object | null;
  content_hash: string;
  flags: string[];
  impact: string | null;
}

interface SourceChange {
  source_id: string;
  impact: string;
  lines: { side: "old" | "new"; line: number }[];
}

export interface Claim {
  ordinal: number;
  text: string;
  line: number;
  impact: string | null;
  change:
    | (SourceChange & { others: SourceChange[]; stated: string | null; now: string | null })
    | null;
}

export interface Instruction extends Pick<Summary, "file" | "audience"> {
  text: string;
  paths: string[];
  waiting: boolean;
  fits: boolean;
}

export interface DeadMention {
  file: string;
  line: number;
  column: number;
  mention: string;
  reason: string;
  now: string | null;
}

export interface InboxItem {
  id: string;
  kind: string;
  text: string;
  wording: string | null;
  reason: string;
  actions: string[];
  sources: Record<string, string>;
}

/** The data of the error with which `memory.reaffirm` refuses. */
export interface Refusal {
  source_id?: string;
  reason?: string;
  guess?: string | null;
  contradicted?: number[];
}

export interface Source {
  id: string;
  record_id: string;
  reference: string;
  check: {
    state: string;
    reason: string | null;
    now: string | null;
    file: string | null;
    first_line: number | null;
  } | null;
}

export interface Candidate extends Summary {
  excerpt: string;
  marks: [number, number][];
  line: number;
  weak: boolean;
}

export interface Versions {
  old: { text: string; first_line: number } | null;
  new: { text: string; first_line: number } | null;
}

export interface StaleSource extends Source, Versions {
  around: Versions[];
  commits: { id: string; author: string; date: string; subject: string }[];
  needs_place: boolean;
  uncommitted: boolean;
}

export interface StaleRecord extends Summary {
  claims: Claim[];
  sources: StaleSource[];
}

export interface Written extends Summary {
  sources: Source[];
  similar: Summary[];
}

export interface Approval {
  id: number;
  status: string;
  reason: string;
  root: string;
  tool: string;
  command: string | null;
  path: string | null;
  run_id: number | null;
  group_key: string;
}

export interface Reads {
  "memory.search": { candidate_records: Candidate[]; primary_sources: Source[] };
  "memory.roots": { items: { root: string }[] };
  "memory.edits": { count: number };
  "memory.check": { mentions: DeadMention[]; limitations: string[] };
  "memory.instructions": { items: Instruction[] };
  "memory.successor_sources": {
    kept: { reference: string }[];
    lost: { reference: string; guess: string | null }[];
  };
  "memory.review": { root: string; items: StaleRecord[]; total: number; unchecked: number };
  "inbox.list": { items: InboxItem[] };
  "approvals.list": { items: Approval[] };
  "approvals.get": Approval;
}

export interface Writes {
  "memory.create": Written;
  "memory.reaffirm": Written;
  "memory.supersede": Written;
  "memory.update": Written;
  "inbox.decide": { id: string };
  "approvals.answer": Approval;
}
