import { X } from "lucide-react";
import { useState } from "react";
import type { EventRoute, Filter } from "../../protocol/events.ts";
import { Button, IconButton } from "../ui/buttons.tsx";
import { asText } from "../ui/format.ts";
import { Field, Options } from "./field.tsx";

export function FilterFields({ route }: { route?: EventRoute }) {
  const [rows, setRows] = useState<(Partial<Filter> & { key: number })[]>(
    route?.filters?.map((filter, key) => ({ ...filter, key })) ?? [],
  );
  return (
    <>
      {rows.map(({ key, field, op, value, caseSensitive }, at) => (
        <fieldset key={key} className="filter" aria-label={`Filter ${at + 1}`}>
          <Field name={`filters.${at}.field`} label="Field">
            {(props) => (
              <input {...props} required defaultValue={field} placeholder="issue.user.login" autoCapitalize="off" />
            )}
          </Field>
          <Field name={`filters.${at}.op`} label="Test">
            {(props) => (
              <select {...props} defaultValue={op}>
                <Options of={{ eq: "is", contains: "contains" }} />
              </select>
            )}
          </Field>
          <Field name={`filters.${at}.value`} label="Value">
            {(props) => (
              <input
                {...props}
                defaultValue={asText(value)}
                placeholder={'one, or ["any", "of"]'}
                autoCapitalize="off"
              />
            )}
          </Field>
          <label className="check">
            <input type="checkbox" name={`filters.${at}.caseSensitive`} defaultChecked={caseSensitive} /> Match case
          </label>
          <IconButton label={`Remove filter ${at + 1}`} icon={X} onClick={() => setRows(rows.toSpliced(at, 1))} />
        </fieldset>
      ))}
      {rows.length > 1 && (
        <Field name="filterMode" label="An event must pass">
          {(props) => (
            <select {...props} defaultValue={route?.filterMode}>
              <Options of={{ and: "Every filter", or: "Any filter" }} />
            </select>
          )}
        </Field>
      )}
      <div>
        <Button onClick={() => setRows([...rows, { key: (rows.at(-1)?.key ?? 0) + 1 }])}>Add a filter</Button>
      </div>
    </>
  );
}
