import type { TriggerDef } from "../../protocol/events.ts";
import { invalid } from "../../protocol/validate.ts";
import { asText, pretty } from "../ui/format.ts";
import { type ControlProps, Field, parseJson } from "./field.tsx";

export type Param = NonNullable<TriggerDef["params"]>[number];
type Values = Record<string, unknown>;

/** An input for each param that the type declares. A type that declares none takes any, as JSON. */
export function ParamFields({ def, values }: { def?: TriggerDef; values?: Values }) {
  if (!def?.params) {
    const initial = Object.keys(values ?? {}).length > 0 ? pretty(values) : "";
    return (
      <Field name="params" label="Params" hint="For the source of the events, if it takes any: a JSON object">
        {(props) => (
          <textarea {...props} className="mono" rows={initial ? 4 : 1} defaultValue={initial} spellCheck={false} />
        )}
      </Field>
    );
  }
  return def.params.map((param) => (
    <Field
      key={`${def.type} ${param.name}`}
      name={`params.${param.name}`}
      label={param.required ? `${param.label} (required)` : param.label}
      hint={param.description}
    >
      {(props) => <Control param={param} value={values?.[param.name] ?? param.default} {...props} />}
    </Field>
  ));
}

/** What those inputs hold. A value whose text is unchanged keeps its type, and one with no input is kept. */
export function paramsOf(fields: Record<string, string>, def: TriggerDef | undefined, old: Values = {}): Values {
  if (!def?.params) return fields.params?.trim() ? (parseJson("params", fields.params) as Values) : {};
  const entries = def.params.map((param) => {
    const name = `params.${param.name}`;
    const isUnchanged = param.name in old && fields[name] === textOf(param, old[param.name]);
    const value = isUnchanged ? old[param.name] : readParam(param, name, fields);
    if (value === undefined && param.required) throw invalid(name, "is required");
    return [param.name, value];
  });
  return { ...old, ...Object.fromEntries(entries) };
}

export function Control({ param, value, ...props }: ControlProps & { param: Param; value: unknown }) {
  const choices = choicesOf(param);
  const common = { ...props, defaultValue: textOf(param, value), required: param.required };
  if (choices && param.multiselect) {
    return (
      <fieldset
        id={props.id}
        className="actions start"
        aria-label={param.label}
        aria-describedby={props["aria-describedby"]}
      >
        {choices.map((choice, at) => (
          <label key={String(choice)} className="chip choice">
            <input
              type="checkbox"
              name={`${props.name}.${at}`}
              defaultChecked={[value].flat().map(asText).includes(String(choice))}
            />
            {String(choice)}
          </label>
        ))}
      </fieldset>
    );
  }
  if (choices) {
    return (
      <select {...common}>
        <option value="">Not set</option>
        {choices.map(String).map((choice) => (
          <option key={choice}>{choice}</option>
        ))}
      </select>
    );
  }
  if (param.type === "json") return <textarea {...common} className="mono" rows={3} spellCheck={false} />;
  if (param.type === "number") return <input {...common} type="number" step="any" />;
  // An input would drop the line breaks of a schedule's message.
  if (param.name === "message" || common.defaultValue.includes("\n")) return <textarea {...common} rows={3} />;
  return <input {...common} autoComplete="off" autoCapitalize="off" />;
}

/** A boolean is a choice too, since a checkbox could not leave it unset. */
function choicesOf(param: Param) {
  return param.enum ?? (param.type === "boolean" ? [true, false] : undefined);
}

function textOf({ type }: Param, value: unknown): string {
  return type === "json" ? pretty(value) : asText(value);
}

export function readParam(param: Param, name: string, fields: Record<string, string>): unknown {
  const choices = choicesOf(param);
  if (choices && param.multiselect) {
    const chosen = choices.filter((_, at) => fields[`${name}.${at}`]);
    return chosen.length > 0 ? chosen : undefined;
  }
  const text = fields[name]?.trim();
  if (!text) return undefined;
  if (choices) return choices.find((choice) => String(choice) === text);
  return param.type === "json" ? parseJson(name, text) : param.type === "number" ? Number(text) : text;
}
