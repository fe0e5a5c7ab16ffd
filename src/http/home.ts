import { html } from "hono/html";
import type { Access } from "./access.ts";
import type { Context, Services } from "./endpoint.ts";
import { queryOf } from "./request.ts";
import { COMMON_HEADERS } from "./response.ts";

/** Where the printed link leads: trades its token for a cookie, then lists what the default session serves. */
export async function homePage(c: Context, { sessions }: Services, access: Access): Promise<Response> {
  const { headers } = c.env.incoming;
  const { token } = queryOf(c);
  if (token !== undefined && access.isToken(token)) {
    return new Response(null, {
      status: 303,
      headers: { ...COMMON_HEADERS, Location: "/", "Set-Cookie": access.signIn(headers) },
    });
  }
  // The link may have been clicked on another site, and opening this page does nothing on the user's behalf.
  access.checkCaller({ ...headers, "sec-fetch-site": "none" }, undefined);

  const { id, record, agent } = await sessions.getDefault();
  const link = (path: string) => html`<li><a href="${path}">${path}</a></li>`;
  const routes = agent.routes.filter(({ methods }) => methods.includes("GET"));
  const page = html`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="color-scheme" content="light dark">
    <title>pi-web</title><h1>pi-web</h1><p>Serving ${record.source}. The default session is ${id}.</p>
    <ul>${routes.map(({ name }) => link(`/agent-routes/${name}`))}${link(`/api/sessions/${id}/messages`)}
    ${link("/api/sessions")}${link("/api/openapi.json")}</ul></html>`;
  return c.html(page, 200, {
    ...COMMON_HEADERS,
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
  });
}
