import { useEffect, useRef, useState } from "react";
import { messageOf } from "../../protocol/errors.ts";
import { codeOf } from "../api.ts";
import { withBase } from "../base-path.ts";
import { type Session, useSession } from "../session/session.ts";
import type { View } from "../session/view.ts";
import type { PanelCall, ToPanel } from "./messages.ts";

/** The agent's own page. It can reach its session's state, surfaces and routes through us, and nothing else. */
export function PanelFrame({ url }: { url: string }) {
  const session = useSession();
  const frame = useRef<HTMLIFrameElement>(null);
  // Each runner brings a newly signed link, and following it would lose what is in the panel.
  const [firstUrl] = useState(url);

  useEffect(() => {
    const tell = (message: ToPanel) => frame.current?.contentWindow?.postMessage(message, "*");
    const tellChanges = (now: View["shared"], before: View["shared"]) => {
      const changed = [...new Set([...now.keys(), ...before.keys()])].filter((key) => now.get(key) !== before.get(key));
      tell({ changes: changed.map((key) => [key, now.get(key)]) });
    };
    const onMessage = async ({ source, data }: MessageEvent<PanelCall & { id: number }>) => {
      if (!source || source !== frame.current?.contentWindow || typeof data?.id !== "number") return;
      try {
        if (data.call === "watch") tellChanges(session.store.getState().shared, new Map());
        tell({ id: data.id, result: await perform(session, data) });
      } catch (error) {
        tell({ id: data.id, error: { code: codeOf(error), message: messageOf(error) } });
      }
    };
    addEventListener("message", onMessage);
    const unsubscribe = session.store.subscribe(
      (now, before) => now.shared !== before.shared && tellChanges(now.shared, before.shared),
    );
    return () => {
      removeEventListener("message", onMessage);
      unsubscribe();
    };
  }, [session]);

  return (
    <iframe
      ref={frame}
      className="panel"
      title="The agent's panel"
      src={withBase(firstUrl)}
      sandbox="allow-scripts allow-forms allow-downloads"
    />
  );
}

async function perform(session: Session, request: PanelCall): Promise<unknown> {
  switch (request.call) {
    case "state": {
      const { key, value, op, rev } = request;
      return (await session.post<{ rev: number }>("/state", { key, value, op, rev })).rev;
    }
    case "surface":
      return (
        await session.post<{ data?: unknown }>(
          `/surfaces/${segment(request.domain)}/${segment(request.action)}`,
          request.args,
        )
      ).data;
    case "route": {
      const path = `/agent-routes/${segment(request.name)}?${new URLSearchParams(request.query)}`;
      return request.body === undefined ? session.get(path) : session.post(path, request.body);
    }
    default:
      return undefined;
  }
}

/** A browser resolves `..` in a path however it is written, which would lead to another endpoint. */
function segment(name: unknown): string {
  if (/^\.*$/.test(String(name))) throw new Error(`"${name}" is not a name.`);
  return encodeURIComponent(String(name));
}
