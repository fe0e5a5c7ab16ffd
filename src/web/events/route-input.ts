import type { EventRoute, Filter, RouteInput, RouteTarget, SpawnSpec, TriggerDef } from "../../protocol/events.ts";
import { invalid } from "../../protocol/validate.ts";
import { asText } from "../ui/format.ts";
import { parseJson } from "./field.tsx";
import { paramsOf } from "./params.tsx";

type Fields = Record<string, string>;

export function templateOf({ promptTemplate, target }: EventRoute): string | undefined {
  return promptTemplate ?? (target.kind === "spawn" ? target.spec.promptTemplate : undefined);
}

/** The request that a route's form stands for. The host checks it, and what the form has no input for is kept. */
export function routeInputOf(fields: Fields, def: TriggerDef | undefined, old: EventRoute | undefined): RouteInput {
  const { eventType = "", deliverAs, filterMode, promptTemplate } = fields;
  return {
    origin: "ui",
    eventType: eventType.trim(),
    target: targetOf(fields, old?.target),
    deliverAs: deliverAs as RouteInput["deliverAs"],
    params: paramsOf(fields, def, old?.eventType === eventType ? old.params : undefined),
    filters: filtersOf(fields, old?.filters),
    filterMode: filterMode as RouteInput["filterMode"],
    // An empty one is sent only to clear one, since it would hide a schedule's message.
    promptTemplate: promptTemplate || (old?.promptTemplate && ""),
  };
}

function targetOf(fields: Fields, old: RouteTarget | undefined): RouteTarget {
  const given = (name: string) => fields[`target.${name}`]?.trim() || undefined;
  if (given("kind") === "session") {
    return {
      kind: "session",
      sessionId: given("sessionId") ?? "",
      offlinePolicy: given("offlinePolicy") as "wait" | undefined,
      runnerId: old?.kind === "session" ? old.runnerId : undefined,
    };
  }
  const [model, concurrency] = [given("spec.model"), given("spec.concurrency")];
  const [, provider, id] = /^([^/]+)\/(.+)$/.exec(model ?? "") ?? [];
  if (model && !id) throw invalid("target.spec.model", "must be provider/model");
  return {
    kind: "spawn",
    spec: {
      runnerId: old?.kind === "spawn" ? old.spec.runnerId : undefined,
      cwd: given("spec.cwd"),
      model: provider && id ? { provider, id } : undefined,
      effort: given("spec.effort") as SpawnSpec["effort"],
      concurrency: concurrency ? Number(concurrency) : undefined,
      autoClose: !!given("spec.autoClose"),
    },
  };
}

function filtersOf(fields: Fields, old: Filter[] = []): Filter[] {
  const filters: Filter[] = [];
  for (let at = 0; `filters.${at}.field` in fields; at++) {
    const [field = "", op, text = "", caseSensitive] = ["field", "op", "value", "caseSensitive"].map(
      (name) => fields[`filters.${at}.${name}`],
    );
    const unchanged = old.find((filter) => filter.field === field && asText(filter.value) === text)?.value;
    // Filters compare numbers and booleans as text, so only a list needs parsing. "[bug]" is not one.
    const value =
      unchanged ?? (/^\[\s*("|-?\d|true|false).*\]$/.test(text) ? parseJson(`filters.${at}.value`, text) : text);
    filters.push({
      field: field.trim(),
      op: op as Filter["op"],
      value: value as Filter["value"],
      caseSensitive: caseSensitive ? true : undefined,
    });
  }
  return filters;
}
