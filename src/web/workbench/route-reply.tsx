import { PiWebError } from "../../protocol/errors.ts";
import { CodeBlock } from "../content/code.tsx";
import { formatCount, pretty } from "../ui/format.ts";

const REPLY_SHOWN = 100_000;

export interface Reply {
  response: Response;
  ms: number;
  text: string;
  /** Why the text is not the whole of it. */
  note?: string;
}

/** Reports the reply as it grows, and hangs up on what could not be shown, since a body may have no end. */
export async function readReply(url: string, init: RequestInit, onReply: (reply: Reply) => void): Promise<Reply> {
  const start = performance.now();
  const response = await fetch(url, { ...init, redirect: "manual" });
  const report = (text: string, note?: string) => {
    const reply = { response, ms: performance.now() - start, text, note };
    onReply(reply);
    return reply;
  };
  let reply = report(
    "",
    response.type === "opaqueredirect" ? "A redirect. Use curl to see where it leads." : undefined,
  );
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  while (reader && !reply.note) {
    const { done, value } = await reader.read();
    if (done) return reply;
    const text = reply.text + value;
    if (value.includes("\0")) reply = report("", "This is not text. Use curl to save it.");
    else if (text.length <= REPLY_SHOWN) reply = report(text);
    else reply = report(text.slice(0, REPLY_SHOWN), `Only the first ${formatCount(REPLY_SHOWN)} characters were read.`);
  }
  await reader?.cancel();
  return reply;
}

/** The host's refusal of the input. A route's own 400 may have any shape. */
export function refusalIn(reply: Reply): PiWebError | undefined {
  const { code, message, fields } = Object(Object(jsonOf(reply)).error);
  if (reply.response.status !== 400 || code !== "VALIDATION_FAILED" || !Array.isArray(fields)) return undefined;
  return new PiWebError(code, String(message), { fields: fields.map(String) });
}

export function ReplyBody({ reply }: { reply: Reply }) {
  const json = jsonOf(reply);
  const label = reply.response.headers.get("content-type") ?? "Response";
  return (
    <>
      {json !== undefined && <CodeBlock code={pretty(json)} language="json" label={label} />}
      {json === undefined && reply.text && <CodeBlock code={reply.text} label={label} />}
      {reply.note && <p className="muted">{reply.note}</p>}
    </>
  );
}

function jsonOf({ response, text }: Reply): unknown {
  try {
    return response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}
