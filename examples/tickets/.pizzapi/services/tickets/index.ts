import { readFileSync } from "node:fs";
import type { ServiceHandler } from "pi-web-runner/extension-sdk";
import { type PanelServer, publishEvent, serve } from "pi-web-runner/kit";

const page = readFileSync(new URL("panel/index.html", import.meta.url));
// In memory, for brevity.
const tickets: { id: number; title: string; priority: string }[] = [];
let server: PanelServer | undefined;

async function respond(request: Request): Promise<Response> {
  const { pathname } = new URL(request.url);
  if (pathname === "/") return new Response(page, { headers: { "Content-Type": "text/html; charset=utf-8" } });
  if (pathname === "/api/tickets" && request.method === "POST") {
    const { title, priority } = Object(await request.json());
    const ticket = { id: tickets.length + 1, title: String(title), priority: String(priority) };
    tickets.push(ticket);
    await publishEvent({ type: "tickets:opened", summary: ticket.title, payload: ticket });
  }
  if (pathname === "/api/tickets") return Response.json(tickets);
  const ticket = tickets.find(({ id }) => pathname === `/api/tickets/${id}`);
  return ticket
    ? Response.json({ title: `#${ticket.id} ${ticket.title}`, status: ticket.priority })
    : new Response(null, { status: 404 });
}

export default {
  id: "tickets",
  init(_socket, { announcePanel }) {
    server = serve({ fetch: respond });
    announcePanel(server.port);
  },
  dispose: () => server?.stop(true),
} satisfies ServiceHandler;
