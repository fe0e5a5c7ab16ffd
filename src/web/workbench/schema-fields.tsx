import { Field } from "../events/field.tsx";
import { Control, type Param, readParam } from "../events/params.tsx";

type Part = "query" | "body";

interface Schema {
  type?: unknown;
  properties?: Record<string, Schema>;
  required?: string[];
  description?: string;
  default?: Param["default"];
  enum?: Param["enum"];
}

/** An input for each property, or nothing if the schema lists none. Each is named as the host names it in a refusal. */
export function inputsOf(part: Part, { properties = {}, required = [] }: Schema = {}): Param[] | undefined {
  const inputs = Object.entries(properties).map(([name, { type, description, ...schema }]): Param => {
    const otherwise = part === "query" || type === "string" ? "string" : "json";
    return {
      name,
      label: `${part}.${name}${required.includes(name) ? " (required)" : ""}`,
      type: type === "integer" || type === "number" ? "number" : type === "boolean" ? type : otherwise,
      description,
      default: schema.default,
      enum: schema.enum,
    };
  });
  return inputs.length > 0 ? inputs : undefined;
}

export function SchemaFields({ part, inputs }: { part: Part; inputs: Param[] }) {
  return inputs.map((input) => (
    <Field
      key={input.name}
      name={`${part}.${input.name}`}
      label={input.label}
      hint={input.description ?? (input.type === "json" ? "JSON" : undefined)}
    >
      {(props) => <Control param={input} value={input.default} {...props} />}
    </Field>
  ));
}

/** An empty input is left out even if it is required, since the route's own refusal is worth seeing. */
export function valuesOf(part: Part, inputs: Param[], fields: Record<string, string>): [string, unknown][] {
  return inputs
    .map((input): [string, unknown] => [input.name, readParam(input, `${part}.${input.name}`, fields)])
    .filter(([, value]) => value !== undefined);
}
