import type { WebhookInput } from "../../protocol/events.ts";
import { post } from "../api.ts";
import { refreshList } from "../shell/layout.ts";
import { FormModal } from "../ui/modal.tsx";
import { Field } from "./field.tsx";

export function WebhookForm({ onClose }: { onClose(): void }) {
  return (
    <FormModal title="New webhook" action="Create" onClose={onClose} onSubmit={create}>
      <Field name="name" label="Name" hint="One named orders publishes webhook:orders">
        {(props) => <input {...props} required autoComplete="off" />}
      </Field>
      <Field name="secretEnv" label="Variable that holds the secret" hint="If empty, a secret is made for you">
        {(props) => <input {...props} autoComplete="off" spellCheck={false} />}
      </Field>
      <Field
        name="eventFilter"
        label="Take only"
        hint="The caller's own types, such as issues.opened, push. If empty, all"
      >
        {(props) => <input {...props} autoComplete="off" autoCapitalize="off" />}
      </Field>
      <Field
        name="prompt"
        label="Instruction"
        hint="With one, each call starts a session. Without, add a route for its type"
      >
        {(props) => <textarea {...props} rows={3} />}
      </Field>
    </FormModal>
  );
}

async function create({ name = "", secretEnv, eventFilter, prompt }: Record<string, string>): Promise<void> {
  await post("/api/webhooks", {
    name: name.trim(),
    secretEnv: secretEnv?.trim() || undefined,
    eventFilter: eventFilter?.match(/[^,\s]+/g) ?? undefined,
    prompt: prompt?.trim() || undefined,
  } satisfies WebhookInput);
  refreshList();
}
