import { open } from "node:fs/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { create as contentDisposition } from "content-disposition";
import * as z from "zod";
import { pathOf } from "../host/attachments/files.ts";
import { Attachment } from "../protocol/attachments.ts";
import { PiWebError } from "../protocol/errors.ts";
import { endpoint, sessionEndpoint } from "./endpoint.ts";
import { bodyStream } from "./request.ts";
import { COMMON_HEADERS } from "./response.ts";
import { sendBody } from "./send-body.ts";
import { receiveFile } from "./upload.ts";

/** What a browser shows without running anything. All else is a download. */
const INLINE = /^(image\/(png|jpeg|gif|webp|avif)|(audio|video)\/(mp4|mpeg|ogg|wav|webm)|text\/plain)$/;
/** What one of our own pages could be made to load as code. */
const CODE = /(java|ecma|j|live)script|css|wasm/;

const Linked = z.object({
  attachment: Attachment,
  displayUrl: z.string().describe("A signed link, from the host's root"),
});

export const attachmentEndpoints = [
  sessionEndpoint(
    "POST /attachments",
    { summary: "Upload a file, without waking the session", form: z.object({ file: z.file() }), response: Linked },
    async ({ c, session, settings }) => {
      const { attachments } = session.bridges;
      const { attachment, displayUrl } = await receiveFile(
        bodyStream(c),
        attachments.incomingDir,
        settings.uploadLimit,
        (file) => attachments.adopt(file, "upload"),
      );
      return { attachment, displayUrl };
    },
  ),

  sessionEndpoint(
    "GET /attachments",
    {
      summary: "The session's attachments, oldest first",
      response: z.object({ attachments: z.array(Attachment.extend({ displayUrl: z.string() })) }),
    },
    ({ session }) => ({
      attachments: session.bridges.attachments
        .list()
        .map((one) => ({ ...one, displayUrl: session.host.links.url(one.id) })),
    }),
  ),

  sessionEndpoint(
    "POST /attachment-catalog/:entryId/materialize",
    {
      summary: "Turn an entry of the agent's catalog into an attachment",
      response: Linked.extend({ attachmentId: z.string() }),
    },
    async ({ c, session }) => {
      const { attachment, displayUrl } = await session.bridges.catalog.materialize(c.req.param("entryId") ?? "");
      return { attachmentId: attachment.id, attachment, displayUrl };
    },
  ),

  endpoint(
    "GET /api/attachments/:id/raw",
    {
      summary: "An attachment's bytes, for whoever has its signed link",
      query: z.object({ exp: z.string().optional(), sig: z.string().optional() }),
      response: z.file(),
      contentType: "*/*",
      open: "anyone",
    },
    async ({ c, sessions: { host }, query }) => {
      const id = c.req.param("id") ?? "";
      if (!host.links.isValid(id, query.exp, query.sig)) {
        throw new PiWebError(
          "INVALID_SIGNATURE",
          "This link is wrong or has expired. The session's history has a new one.",
        );
      }
      const row = await host.store.attachments.get(id);
      const onDisk = () => row && open(pathOf(host.dataDir, row)).catch(() => undefined);
      const file = host.peers.isShared ? host.store.attachments.bytes(id) : await onDisk();
      if (!row || !file) throw new PiWebError("ATTACHMENT_NOT_FOUND", "This attachment has been erased.");

      const type = CODE.test(row.mime_type) ? "text/plain" : row.mime_type;
      const { outgoing } = c.env;
      outgoing.writeHead(200, {
        ...COMMON_HEADERS,
        "Content-Type": type === "text/plain" ? "text/plain; charset=utf-8" : type,
        "Content-Length": row.size,
        "Content-Disposition": contentDisposition(row.name, { type: INLINE.test(type) ? "inline" : "attachment" }),
        "Content-Security-Policy": "sandbox; default-src 'none'; media-src 'self'",
        "Referrer-Policy": "no-referrer",
        "Cache-Control": "private, max-age=300",
      });
      void sendBody(file, outgoing);
      return RESPONSE_ALREADY_SENT;
    },
  ),
];
