import { ok } from "./host.ts";
import { until } from "./wait.ts";

/** The source of a service. `init` is a body that sees `socket`, `options` and `note`, which logs JSON. */
export function serviceWith(id, init = "", members = "") {
  return `const note = (value) => console.log("note " + JSON.stringify(value));
export default { id: "${id}", init(socket, options) { ${init} }, dispose() { note("disposed"); }, ${members} };`;
}

/** The files of a service in a folder of services. */
export function serviceFiles(id, source, manifest = {}, folder = ".pizzapi/services") {
  return { [`${folder}/${id}/manifest.json`]: { id, label: id, ...manifest }, [`${folder}/${id}/index.ts`]: source };
}

export function untilService(host, id, test = ({ status }) => status === "running") {
  return until(async () =>
    ok(await host.get("/api/services")).services.find((service) => service.id === id && test(service)),
  );
}

/** What a service has passed to `note`. */
export async function notesOf(host, id) {
  const { entries } = ok(await host.get(`/api/services/${id}/logs`));
  return entries.flatMap(({ msg }) => (msg.startsWith("note ") ? [JSON.parse(msg.slice(5))] : []));
}

/** Calls a service's server as its panel would, which has no origin and no token. */
export async function callPanel(session, id, path, { method = "GET", headers, body } = {}) {
  const { url } = ok(await session.get("/services")).panels.find(({ serviceId }) => serviceId === id);
  return session.host.request(method, url.replace(/\/\?.*/, path), {
    token: false,
    headers: { origin: "null", ...headers },
    body,
  });
}
