import { useState } from "react";
import { Output } from "../content/code.tsx";
import { SafeLink } from "../content/safe.tsx";
import { Button } from "../ui/buttons.tsx";
import { Fold } from "../ui/fold.tsx";
import { clip, emptyLabel, isRecord, PREVIEW, previewOf } from "./preview.ts";

const KEY_CHARS = 200;

/** A stranger's data, of any shape and size. */
export function Payload({ payload }: { payload: unknown }) {
  const [first, setFirst] = useState(0);
  if (!isRecord(payload) || emptyLabel(payload)) return <Value value={payload} />;
  const keys = Object.keys(payload);
  const end = Math.min(first + PREVIEW.fieldsPerPage, keys.length);
  return (
    <>
      <dl className="key-values">
        {keys.slice(first, end).map((key) => (
          <div key={key}>
            <dt>{key.length > KEY_CHARS ? `${clip(key, KEY_CHARS)}… (truncated)` : key || '""'}</dt>
            <dd>
              <Value value={payload[key]} />
            </dd>
          </div>
        ))}
      </dl>
      {keys.length > PREVIEW.fieldsPerPage && (
        <div className="actions">
          <span className="muted spacer">
            Fields {first + 1}–{end} of {keys.length}
          </span>
          <Button disabled={first === 0} onClick={() => setFirst(first - PREVIEW.fieldsPerPage)}>
            Previous fields
          </Button>
          <Button disabled={end === keys.length} onClick={() => setFirst(end)}>
            Next fields
          </Button>
        </div>
      )}
    </>
  );
}

/** Only text that a person may have to act on `expands` past the limit. */
export function LimitedText({ text, expands = false }: { text: string; expands?: boolean }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? text : clip(text, PREVIEW.chars);
  return (
    <div>
      <p className="literal">{shown}</p>
      {shown.length < text.length && (
        <p className="muted">
          Truncated: {shown.length.toLocaleString("en")} of {text.length.toLocaleString("en")} characters.{" "}
          {expands && <Button onClick={() => setWhole(true)}>Show all</Button>}
        </p>
      )}
    </div>
  );
}

function Value({ value }: { value: unknown }) {
  const empty = emptyLabel(value);
  if (empty) return <span className="muted">{empty}</span>;
  if (typeof value === "object" && value !== null) {
    return (
      <Fold className="nested" summary="View data (limited preview)">
        <Nested value={value} />
      </Fold>
    );
  }
  const text = String(value);
  const url = text.length <= PREVIEW.chars && /^https?:\/\/\S+$/i.test(text) && URL.parse(text);
  // One to this host is no link, and would lose its address to the label.
  if (!url || url.origin === location.origin) return <LimitedText text={text} />;
  return (
    <span title={url.href}>
      <SafeLink href={url.href}>Open on {url.host}</SafeLink>
    </span>
  );
}

function Nested({ value }: { value: object }) {
  const { text, isTruncated } = previewOf(value);
  return (
    <>
      <Output text={text} />
      {isTruncated && <p className="muted">Preview truncated. The whole is stored with the event.</p>}
    </>
  );
}
