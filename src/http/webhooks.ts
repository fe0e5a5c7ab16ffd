import * as z from "zod";
import { Webhook, WebhookInput } from "../protocol/events.ts";
import { Ack } from "../protocol/http.ts";
import { ACK, type Context, endpoint } from "./endpoint.ts";

const OneWebhook = z.object({ webhook: Webhook });
const idOf = (c: Context) => c.req.param("webhookId") ?? "";

export const webhookEndpoints = [
  endpoint(
    "GET /api/webhooks",
    { summary: "List webhooks, without their secrets", response: z.object({ webhooks: z.array(Webhook) }) },
    async ({ events }) => ({
      webhooks: (await events.webhooks.all()).map(({ secret: _, ...webhook }) => webhook),
    }),
  ),

  endpoint(
    "POST /api/webhooks",
    { summary: "Create a webhook", body: WebhookInput, response: OneWebhook, status: 201 },
    async ({ events, body }) => ({
      webhook: await events.webhooks.create(body),
    }),
  ),

  endpoint(
    "GET /api/webhooks/:webhookId",
    { summary: "One webhook, with its secret", response: OneWebhook },
    async ({ c, events }) => ({
      webhook: await events.webhooks.get(idOf(c)),
    }),
  ),

  endpoint(
    "PUT /api/webhooks/:webhookId",
    { summary: "Replace the given fields of a webhook", body: WebhookInput.partial(), response: OneWebhook },
    async ({ c, events, body }) => ({ webhook: await events.webhooks.update(idOf(c), body) }),
  ),

  endpoint("DELETE /api/webhooks/:webhookId", { summary: "Delete a webhook", response: Ack }, async ({ c, events }) => {
    await events.webhooks.remove(idOf(c));
    return ACK;
  }),
];
