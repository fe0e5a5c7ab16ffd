import type { IncomingMessage, Server } from "node:http";
import { PassThrough, pipeline, type Writable } from "node:stream";
import type { Peer } from "../host/peers.ts";
import { ERROR_STATUS, toPiWebError } from "../protocol/errors.ts";
import { assertAvailable, type Parts } from "./endpoint.ts";
import { readyToStream } from "./stream.ts";

/** It may come with the base path in front. */
const PATH = /\/api\/sessions\/([\w-]+)\/stream(?:\?lastEventId=(\d+))?$/;

/**
 * Serves a session's stream over WebSocket too, as the same bytes. A browser allows six HTTP connections to a host,
 * so six tabs with event streams would leave none for sending a message; it does not count WebSockets.
 */
export function serveStreamSockets(server: Server, currentParts: () => Parts): void {
  // Where Node cannot choose, a listener would also take the requests that merely offer HTTP/2.
  if (!("shouldUpgradeCallback" in server)) return;
  server.shouldUpgradeCallback = ({ headers, url = "" }: IncomingMessage) =>
    headers.upgrade?.toLowerCase() === "websocket" && PATH.test(url);
  (server as Server).on("upgrade", async (request, socket, head) => {
    socket.on("error", () => {});
    const refuse = (status: number) => socket.end(`HTTP/1.1 ${status} Refused\r\nConnection: close\r\n\r\n`);
    try {
      const parts = currentParts();
      const { sessions, access, forwarder } = parts;
      const { headers } = request;
      access.checkSite(headers);
      access.tokens.tie(access.checkCaller(headers, undefined), socket);
      assertAvailable(parts);
      const [path = "", id = "", lastId] = PATH.exec(request.url ?? "") ?? [];
      const { WebSocketServer, createWebSocketStream } = await import("ws");
      const accept = (use: (sink: Writable) => void) =>
        new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: 1024 }).handleUpgrade(
          request,
          socket,
          head,
          (client) => {
            const sink = createWebSocketStream(client)
              .on("error", () => {})
              .resume();
            client.on("close", () => sink.destroy());
            use(sink);
          },
        );

      const here = async () => {
        const session = await (id === "default" ? sessions.getDefault() : sessions.get(id));
        await readyToStream(session);
        accept((sink) => session.connect(sink, Number(lastId)));
        return true;
      };
      const there = async (peer: Peer) => {
        const bytes = new PassThrough();
        const onHead = (status: number) => {
          if (status !== 200) refuse(status);
          else accept((sink) => pipeline(bytes, sink, () => {}));
          return bytes;
        };
        return (await forwarder?.pass(peer, { method: "GET", path, headers }, socket, onHead)) || undefined;
      };
      await (forwarder ? forwarder.untilAnswered(id, here, there, () => socket.destroyed) : here());
    } catch (error) {
      refuse(ERROR_STATUS[toPiWebError(error).code]);
    }
  });
}
