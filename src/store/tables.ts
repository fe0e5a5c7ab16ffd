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
  /** The session that spawned this one, and hears of its questions and its end. */
  parent_id: string | null;
  /** Whether it is stopped once it has finished its work. */
  auto_close: Flag;
  /** Whether it lasts only as long as the request that made it. */
  temporary: Flag;
  /** The lease of the host that has it, where there are several. */
  owner: number | null;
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

export interface EventRow {
  /** Sorts by time. */
  id: string;
  type: string;
  /** The `fireId`, behind the name of those who share it. */
  fire_key: string | null;
  json: string;
}

export interface EventRouteRow {
  id: string;
  json: string;
  /** For a cron schedule, JSON of what another session is made from once its own is erased. */
  home: string | null;
  next_at: number | null;
  iteration: number;
  /** Rises with each change to any route. One that is deleted stays for a while with empty `json`, for other hosts to see. */
  version: number;
}

export interface DeliveryRow {
  /** Sorts by time. */
  id: string;
  event_id: string;
  event_type: string;
  /** Not a reference: the record outlives an erased session. */
  session_id: string;
  route_id: string | null;
  deliver_as: "steer" | "followUp";
  /** What the agent is told to do, with any outside data in it already fenced. */
  prompt: string | null;
  /** How many events led to this one. */
  depth: number;
  /** Of a delivery that starts a session: whose limit it counts against, and what that is. */
  queue: string | null;
  slots: number | null;
  /** `queued` waits for a slot, `pending` for its session; `running` is in the transcript, with its turn under way. */
  stage: "queued" | "pending" | "running" | "completed" | "handled" | "failed";
  /** Only rises, so that the transcript entry of an earlier attempt is never taken for this one's. */
  attempt: number;
  /** Since it was published, or retried by hand. */
  failures: number;
  ran_tool: Flag;
  retry_at: number | null;
  error: string | null;
  result: string | null;
  /** JSON. It comes with `answer` and `root_id`. */
  contract: string | null;
  answer: "open" | "escalated" | "expired" | "responded" | null;
  /** The delivery that first put the question, which may be this one. */
  root_id: string | null;
  /** JSON. */
  response: string | null;
  expires_at: number | null;
  /** Set until the answer has been passed to the session that asked. */
  relay_at: number | null;
  /** Since when it has needed a person. */
  attention_at: number | null;
  created_at: number;
  delivered_at: number | null;
  responded_at: number | null;
}

/** A named token, of which only the SHA-256 is kept. */
export interface TokenRow {
  name: string;
  digest: string;
  created_at: number;
}

export interface Tables {
  events: EventRow;
  tokens: TokenRow;
  /** These two are only in PostgreSQL. */
  hosts: { lease: number; url: string; presence: string | null };
  attachment_bytes: { attachment_id: string; position: number; bytes: Buffer };
  event_routes: EventRouteRow;
  deliveries: DeliveryRow;
  webhooks: { id: string; json: string };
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
