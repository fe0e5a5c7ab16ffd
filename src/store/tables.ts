import type { ThinkingLevel } from "../protocol/agent.ts";

/** SQLite has no boolean. */
export type Flag = 0 | 1;

export interface SessionRow {
  id: string;
  /** As users see it: a folder, a file, a git URL without credentials, or `builtin:default-agent`. */
  source: string;
  /** Where the source lies on disk. */
  path: string;
  /** Once set, a missing entry is an error: the agent must not turn into pi's coding agent, shell and all. */
  has_entry: Flag;
  cwd: string;
  /** Whether the agent last asked to work in a folder of the session's own instead. */
  has_work_dir: Flag;
  /** JSON object. */
  env: string;
  trust: Flag | null;
  model: string | null;
  thinking_level: ThinkingLevel | null;
  name: string | null;
  /** The start of the first message. */
  preview: string | null;
  /** The id, name and preview in lower case, which SQLite could only work out for ASCII. */
  search: string;
  stopped: Flag;
  turn: "none" | "running" | "interrupted";
  transcript_id: string | null;
  leaf_id: string | null;
  created_at: number;
  updated_at: number;
}

/** One of pi's JSONL files. A session gets another with each `/new`, fork and switch. */
export interface TranscriptRow {
  id: string;
  session_id: string;
  /** From the session's folder. */
  file: string;
  mirrored_bytes: number;
  mirrored_lines: number;
}

export interface EntryRow {
  transcript_id: string;
  id: string;
  parent_id: string | null;
  line: number;
  /** Whether history shows it as a message. */
  shown: Flag;
  json: string;
}

export interface AttachmentRow {
  id: string;
  session_id: string;
  name: string;
  mime_type: string;
  size: number;
  origin: "upload" | "tool-output";
  /** JSON object. */
  meta: string | null;
  /** The id and version of the catalog entry that it was made from. */
  catalog_key: string | null;
  created_at: number;
}

export interface Tables {
  attachments: AttachmentRow;
  /** `agent` is a session's `source`. */
  agent_state: { agent: string; key: string; rev: number; json: string | null };
  meta: { key: string; value: string };
  sessions: SessionRow;
  transcripts: TranscriptRow;
  entries: EntryRow;
  inbox: { id: string; session_id: string; position: number; item: string };
  state: { session_id: string; key: string; rev: number; json: string | null };
}
