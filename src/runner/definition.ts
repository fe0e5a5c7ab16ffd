import { closest } from "fastest-levenshtein";
import * as z from "zod/mini";
import type { AgentContext, AgentDefinition, RuntimeFactory } from "../kit/index.ts";
import { RUNTIME_FACTORY_BRAND } from "../kit/index.ts";
import { ROUTE_METHODS, THINKING_LEVELS } from "../protocol/constants.ts";
import { formatPath } from "../protocol/errors.ts";
import { DefinitionError } from "./load-error.ts";

export interface Agent {
  definition: AgentDefinition;
  /** Present when the agent builds pi's session itself. */
  factory?: RuntimeFactory;
}

const text = z.string("must be a string");
const flag = z.boolean("must be true or false");
const func = z.custom((value) => typeof value === "function", "must be a function");
const list = (item: z.ZodMiniType) => z.array(item, "must be an array");
const object = (shape: z.core.$ZodLooseShape) => z.looseObject(shape, "must be an object");
const oneOf = (values: readonly string[]) => z.enum(values, `must be one of ${values.join(", ")}`);

const model = z.union(
  [object({ provider: text, modelId: text }), object({ provider: text, id: text, api: text })],
  "must be { provider, modelId } or a pi model",
);

const standardSchema = z.custom(
  (value) => typeof Object(value)["~standard"]?.validate === "function",
  "must be a Standard Schema, such as zod's",
);

const routeFields = {
  name: text.check(z.regex(/^[a-z0-9][a-z0-9-]*$/, "must be lowercase letters, digits and hyphens")),
  methods: z.optional(list(oneOf(ROUTE_METHODS)).check(z.minLength(1, "must name at least one method"))),
  description: z.optional(text),
  query: z.optional(standardSchema),
  body: z.optional(standardSchema),
  result: z.optional(standardSchema),
  handler: func,
};

const uniqueNames = z.superRefine<unknown[]>((items, context) => {
  const names = items.map((item) => (item as { name: string }).name);
  const at = names.findIndex((name, index) => names.indexOf(name) !== index);
  if (at >= 0) context.addIssue({ code: "custom", path: [at, "name"], input: names[at], message: "is used twice" });
});

const hostedFields = {
  routes: list(object(routeFields)).check(uniqueNames),
  slashCompletions: list(object({ name: text, description: z.optional(text), insertText: z.optional(text) })),
  keepAlive: flag,
  attachmentCatalog: object({ list: func, resolve: func }),
  workspace: oneOf(["shared", "session"]),
  shellInput: flag,
  subscriptions: list(object({})),
  panel: text,
  flags: z.record(text, z.union([text, flag], "must be a string, true or false"), "must be an object"),
};

const fields = {
  model,
  thinkingLevel: oneOf(THINKING_LEVELS),
  scopedModels: list(object({ model, thinkingLevel: z.optional(oneOf(THINKING_LEVELS)) })),
  systemPrompt: z.union([text, func], "must be a string or a function"),
  tools: list(text),
  excludeTools: list(text),
  noTools: oneOf(["all", "builtin"]),
  customTools: list(object({ name: text, parameters: object({}), execute: func })).check(uniqueNames),
  extensions: list(z.union([text, func], "must be a path or a function")),
  allowExtensions: list(text),
  skills: func,
  promptTemplates: func,
  contextFiles: func,
  ...hostedFields,
} satisfies Record<keyof AgentDefinition, z.ZodMiniType>;

const schema = z.partial(z.object(fields));

/** Reads an entry module in any of its three shapes: a definition, a function that returns one, or a runtime factory. */
export async function toAgent(module: unknown, context: AgentContext): Promise<Agent> {
  const exported = await defaultExport(module);
  if (typeof exported === "function" && Reflect.get(exported, RUNTIME_FACTORY_BRAND) === true) {
    const carried = Object.fromEntries(Object.entries(exported).filter(([key]) => key !== RUNTIME_FACTORY_BRAND));
    return { definition: validate(carried, hostedFields, context), factory: exported as RuntimeFactory };
  }
  const definition = typeof exported === "function" ? await exported(context) : exported;
  if (typeof definition !== "object" || definition === null || Array.isArray(definition)) {
    const got = Array.isArray(definition) ? "an array" : definition === null ? "null" : typeof definition;
    const subject = typeof exported === "function" ? "must return" : "must be a function or";
    throw new DefinitionError(`The default export ${subject} an agent definition, not ${got}`, "export default");
  }
  return { definition: validate(definition, fields, context) };
}

/** jiti's view of a module answers `default` with the module itself when it has none, so ask for the property. */
function defaultExport(module: unknown): unknown {
  const exports: object = Object(module);
  const property = Object.getOwnPropertyDescriptor(exports, "default");
  if (property) return property.get ? property.get() : property.value;
  const isEsm = Object.hasOwn(exports, "__esModule") || Object.hasOwn(exports, Symbol.toStringTag);
  if (!isEsm && (typeof module === "function" || Object.keys(exports).length > 0)) return module;
  throw new DefinitionError("The entry file has no default export. Add: export default defineAgent({ ... })");
}

function validate(value: object, known: object, { logger }: AgentContext): AgentDefinition {
  const issues = schema.safeParse(value, { reportInput: true }).error?.issues ?? [];
  const [first] = issues;
  if (first) {
    const shown = (input: unknown) => (typeof input === "string" ? ` ${JSON.stringify(input.slice(0, 80))}` : "");
    const message = issues.map(({ path, input, message }) => `${formatPath(path)}${shown(input)} ${message}`);
    throw new DefinitionError(
      message.join("; "),
      (typeof first.input === "string" && first.input) || String(first.path[0]),
    );
  }

  const warnOfUnknown = (subject: object, shape: object, prefix: string) => {
    for (const key of Object.keys(subject).filter((key) => !Object.hasOwn(shape, key))) {
      logger.warn(`Unknown field "${prefix}${key}" is ignored. Did you mean "${closest(key, Object.keys(shape))}"?`);
    }
  };
  // The author's own objects are used, not the schema's copies, so that methods keep their `this`.
  const definition = value as AgentDefinition;
  warnOfUnknown(definition, known, "");
  for (const [at, route] of (definition.routes ?? []).entries()) warnOfUnknown(route, routeFields, `routes[${at}].`);
  return definition;
}
