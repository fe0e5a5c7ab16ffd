import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { AgentRouteDecl } from "../kit/index.ts";
import type { AgentRouteInfo } from "../protocol/agent.ts";
import { refusalOf } from "../protocol/errors.ts";

/** The value as the schema makes it, or an error that names each field at fault, under `part`. */
export async function conform(schema: StandardSchemaV1, value: unknown, part: string): Promise<unknown> {
  const result = await schema["~standard"].validate(value);
  if (!result.issues) return result.value;
  const keyOf = (step: PropertyKey | StandardSchemaV1.PathSegment) =>
    String(typeof step === "object" ? step.key : step);
  throw refusalOf(result.issues.map(({ path = [], message }) => ({ path: [part, ...path.map(keyOf)], message })));
}

export function describeRoute({
  name,
  body,
  methods = [body ? "POST" : "GET"],
  description,
  query,
  result,
}: AgentRouteDecl): AgentRouteInfo {
  return {
    name,
    methods: [...new Set(methods)],
    description,
    query: toJsonSchema(query, "input"),
    body: toJsonSchema(body, "input"),
    result: toJsonSchema(result, "output"),
  };
}

/** A schema that cannot say what it is still checks, and is described as taking anything. */
function toJsonSchema(schema: StandardSchemaV1 | undefined, side: "input" | "output"): AgentRouteInfo["body"] {
  if (!schema) return undefined;
  try {
    const { jsonSchema } = schema["~standard"] as unknown as StandardJSONSchemaV1.Props;
    const { $schema: _, ...described } = jsonSchema[side]({
      target: "draft-2020-12",
      libraryOptions: { unrepresentable: "any" },
    });
    return described;
  } catch {
    return {};
  }
}
