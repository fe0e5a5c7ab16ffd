import type { EventRoute, Published } from "../../protocol/events.ts";
import { post } from "../api.ts";
import { refreshList } from "../shell/layout.ts";
import { pretty } from "../ui/format.ts";
import { FormModal } from "../ui/modal.tsx";
import { Field, parseJson } from "./field.tsx";

export function TestEvent({ route, onSent, onClose }: { route: EventRoute; onSent(): void; onClose(): void }) {
  const { routeId, eventType: type, filters = [] } = route;
  const passing = Object.fromEntries(filters.map(({ field, value }) => [field, [value].flat()[0]]));
  async function publish({ payload = "", summary, asks }: Record<string, string>): Promise<void> {
    const { deliveries } = await post<Published>("/api/events", {
      type,
      payload: parseJson("payload", payload),
      summary: summary || undefined,
      responseContract: asks ? {} : undefined,
      source: { id: "web-app", name: "Test event" },
      routeIds: [routeId],
    });
    if (deliveries.length === 0) throw new Error("It was published, but the route did not take it. Check the filters.");
    refreshList();
    onSent();
  }
  return (
    <FormModal title={`Test ${type}`} action="Send" onClose={onClose} onSubmit={publish}>
      <p className="muted">Only this route gets it, and its agent runs as it would for any event.</p>
      <Field name="payload" label="Payload" hint="A JSON object">
        {(props) => <textarea {...props} className="mono" rows={6} defaultValue={pretty(passing)} spellCheck={false} />}
      </Field>
      <Field name="summary" label="Summary">
        {(props) => <input {...props} />}
      </Field>
      <label className="check">
        <input type="checkbox" name="asks" /> Ask for a response
      </label>
    </FormModal>
  );
}
