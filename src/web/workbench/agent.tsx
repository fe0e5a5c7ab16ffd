import type { AgentDescription, ToolRun } from "../../protocol/agent.ts";
import type { Part } from "../../protocol/history.ts";
import { ToolResult } from "../chat/tool-card.tsx";
import { CodeBlock, Output } from "../content/code.tsx";
import { EmittedUi } from "../content/emitted-ui.tsx";
import { KeyValues } from "../content/table.tsx";
import { useSession, useView } from "../session/session.ts";
import { Fold } from "../ui/fold.tsx";
import { formatDuration, pretty } from "../ui/format.ts";
import { useLoad } from "../ui/use-load.ts";
import { JsonForm } from "./json-form.tsx";

const BLANKS: Record<string, unknown> = { string: "", number: 0, integer: 0, boolean: false, array: [], object: {} };

export function AgentTab() {
  const session = useSession();
  const version = useView(({ starts, snapshot }) => `${starts} ${snapshot?.busy}`);
  const { data, error } = useLoad(version, () => session.get<AgentDescription>("/agent"));
  if (!data) return <p className="error-text">{error}</p>;
  const { systemPrompt, tools, skills, extensions } = data;
  const inactive = tools.filter(({ active }) => !active).map(({ name }) => name);
  return (
    <>
      <Fold className="card" summary={<b>System prompt</b>}>
        <Output text={systemPrompt} />
      </Fold>
      <h3>Tools</h3>
      {inactive.length === tools.length && <p className="muted">The model is offered none.</p>}
      {tools
        .filter(({ active }) => active)
        .map((tool) => (
          <Fold
            key={tool.name}
            className="card"
            summary={
              <>
                <b>{tool.name}</b>
                <span className="clipped muted">{tool.description}</span>
              </>
            }
          >
            <Tool {...tool} />
          </Fold>
        ))}
      {inactive.length > 0 && <p className="muted">Not active: {inactive.join(", ")}</p>}
      <h3>Skills</h3>
      {skills.length === 0 ? (
        <p className="muted">None.</p>
      ) : (
        <KeyValues rows={skills.map(({ name, description }) => ({ key: name, value: description }))} />
      )}
      <h3>Extensions</h3>
      {extensions.length === 0 && <p className="muted">None.</p>}
      {extensions.map(({ path, commands, tools: names }) => (
        <p key={path}>
          <code>{path}</code>{" "}
          <span className="muted">{[...commands.map((name) => `/${name}`), ...names].join(" ")}</span>
        </p>
      ))}
    </>
  );
}

function Tool({ name, description, parameters }: AgentDescription["tools"][number]) {
  const session = useSession();
  const { required = [], properties = {} } = Object(parameters);
  const blank = Object.fromEntries(required.map((key: string) => [key, BLANKS[properties[key]?.type] ?? null]));
  const run = async (args: unknown) => {
    const { content, details, isError, ui, durationMs } = await session.post<ToolRun>(
      `/tools/${encodeURIComponent(name)}`,
      args,
    );
    return (
      <>
        <p className="muted" role="status">
          {isError ? "Failed" : "Ran"} in {formatDuration(durationMs)}.
        </p>
        <ToolResult output={{ content: content as Part[], details }} isError={isError} />
        <EmittedUi specs={ui} />
      </>
    );
  };
  return (
    <>
      <p>{description}</p>
      <CodeBlock code={pretty(parameters)} language="json" label="Schema" />
      <JsonForm label="Arguments" initial={pretty(blank)} action="Run tool" run={run} />
    </>
  );
}
