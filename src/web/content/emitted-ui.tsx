// biome-ignore-all lint/suspicious/noArrayIndexKey: the nodes of a spec have only their position
import type { ReactNode } from "react";
import type { UiNode, UiSpec } from "../../protocol/ui-spec.ts";
import { asText, pretty } from "../ui/format.ts";
import { CodeBlock } from "./code.tsx";
import { SafeImage, SafeLink } from "./safe.tsx";
import { KeyValues, Table } from "./table.tsx";

const MAX_DEPTH = 12;

const listOf = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

/** Nothing has checked these props, so each is read as text or as a list. */
const COMPONENTS: Record<string, (props: Record<string, unknown>) => ReactNode> = {
  metric: ({ label, value, delta, tone }) => (
    <div className="ui-metric">
      <span className="muted">{asText(label)}</span>
      <strong>{asText(value)}</strong>
      <span data-tone={asText(tone)}>{asText(delta)}</span>
    </div>
  ),
  keyValue: ({ rows }) => (
    <KeyValues rows={listOf(rows).map((row) => ({ key: asText(Object(row).key), value: asText(Object(row).value) }))} />
  ),
  table: ({ columns, rows, caption }) => (
    <Table
      columns={listOf(columns).map(asText)}
      rows={listOf(rows).map((row) => listOf(row).map(asText))}
      caption={asText(caption)}
    />
  ),
  alert: ({ tone = "info", title, message }) => (
    <div className="notice" data-tone={asText(tone)}>
      <p>
        <b>{asText(title)}</b> {asText(message)}
      </p>
    </div>
  ),
  progress: ({ value = 0, max = 100, label }) => (
    <label className="ui-progress">
      {asText(label) || "Progress"}
      <progress value={Number(value) || 0} max={Number(max) || 100} />
    </label>
  ),
  card: ({ title, body, footer }) => (
    <div className="stack">
      <strong>{asText(title)}</strong>
      <p className="literal">{asText(body)}</p>
      <small className="muted">{asText(footer)}</small>
    </div>
  ),
  codeBlock: ({ code, lang }) => <CodeBlock code={asText(code)} language={asText(lang)} />,
};

/** What a tool emitted. Of progress bars in a row with the same label, only the last says anything. */
export function EmittedUi({ specs }: { specs: readonly unknown[] }) {
  const barOf = (spec?: UiSpec) =>
    spec?.kind === "builtin" && spec.component === "progress" && `bar ${spec.props?.label}`;
  return (specs as UiSpec[]).map((spec, at, all) =>
    barOf(spec) && barOf(spec) === barOf(all[at + 1]) ? null : (
      <figure key={at} className="emitted">
        {spec.title && <figcaption>{spec.title}</figcaption>}
        {spec.kind === "sandbox" ? <Node node={spec.root} depth={1} /> : <Builtin {...spec} />}
      </figure>
    ),
  );
}

function Builtin({ component, props = {} }: UiSpec & { kind: "builtin" }) {
  if (Object.hasOwn(COMPONENTS, component)) return COMPONENTS[component]?.(props);
  return <CodeBlock code={pretty(props)} language="json" label={`Unknown component "${component}"`} />;
}

function Node({ node, depth }: { node: UiNode; depth: number }): ReactNode {
  if (depth > MAX_DEPTH) return null;
  const style = Object.fromEntries(
    Object.entries(("style" in node && node.style) || {}).map(([name, value]) => [`data-${name}`, value]),
  );
  switch (node.el) {
    case "box":
      return (
        <div className={`ui-box ${node.direction ?? "col"}`} {...style}>
          {node.children?.map((child, at) => (
            <Node key={at} node={child} depth={depth + 1} />
          ))}
        </div>
      );
    case "text":
      return (
        <span className="literal" {...style}>
          {node.text}
        </span>
      );
    case "badge":
      return (
        <span className="badge" {...style}>
          {node.text}
        </span>
      );
    case "heading": {
      const Heading = (["h3", "h4", "h5"] as const)[(node.level ?? 1) - 1] ?? "h3";
      return <Heading {...style}>{node.text}</Heading>;
    }
    case "divider":
      return <hr />;
    case "code":
      return node.block ? (
        <CodeBlock code={node.text} language={node.lang} />
      ) : (
        <span>
          <code>{node.text}</code>
        </span>
      );
    case "link":
      return (
        <span>
          <SafeLink href={node.href}>{node.text}</SafeLink>
        </span>
      );
    case "list": {
      const List = node.ordered ? "ol" : "ul";
      return (
        <List>
          {node.items.map((item, at) => (
            <li key={at}>{item}</li>
          ))}
        </List>
      );
    }
    case "keyValue":
      return <KeyValues rows={node.rows} />;
    case "table":
      return <Table columns={node.columns} rows={node.rows} caption={node.caption} />;
    case "image":
      return (
        <span {...style}>
          <SafeImage src={node.src} alt={node.alt ?? ""} />
        </span>
      );
  }
}
