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
}

export interface Claim {
  text: string;
  line: number;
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

export interface StaleSource extends Source {
  old: { text: string } | null;
  new: { text: string } | null;
  commits: { id: string; author: string; date: string; subject: string }[];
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
  "memory.get": Summary & { sources: Source[] };
  "memory.review": { root: string; items: StaleRecord[]; total: number; unchecked: number };
  "approvals.list": { items: Approval[] };
  "approvals.get": Approval;
}

export interface Writes {
  "memory.create": Written;
  "memory.reaffirm": Written;
  "memory.supersede": Written;
  "approvals.answer": Approval;
}
