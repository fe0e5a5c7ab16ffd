import type { IncomingMessage, Server } from "node:http";
import type { Sessions } from "../host/sessions.ts";
import { ERROR_STATUS, toPiWebError } from "../protocol/errors.ts";
import type { Access } from "./access.ts";
import { readyToStream } from "./stream.ts";

/** It may come with the base path in front. */
const PATH = /\/api\/sessions\/([\w-]+)\/stream(?:\?lastEventId=(\d+))?$/;

/**
 * Serves a session's stream over WebSocket too, as the same bytes. A browser allows six HTTP connections to a host,
 * so six tabs with event streams would leave none for sending a message; it does not count WebSockets.
 */
export function serveStreamSockets(server: Server, sessions: Sessions, access: Access): void {
  // Where Node cannot choose, a listener would also take the requests that merely offer HTTP/2.
  if (!("shouldUpgradeCallback" in server)) return;
  server.shouldUpgradeCallback = ({ headers, url = "" }: IncomingMessage) =>
    headers.upgrade?.toLowerCase() === "websocket" && PATH.test(url);
  (server as Server).on("upgrade", async (request, socket, head) => {
    socket.on("error", () => {});
    try {
      access.checkSite(request.headers);
      access.tokens.tie(access.checkCaller(request.headers, undefined), socket);
      const [, id = "", lastId] = PATH.exec(request.url ?? "") ?? [];
      const { WebSocketServer, createWebSocketStream } = await import("ws");
      const session = await (id === "default" ? sessions.getDefault() : sessions.get(id));
      await readyToStream(session);
      new WebSocketServer({ noServer: true, clientTracking: false, maxPayload: 1024 }).handleUpgrade(
        request,
        socket,
        head,
        (client) => {
          const sink = createWebSocketStream(client)
            .on("error", () => {})
            .resume();
          client.on("close", () => sink.destroy());
          session.connect(sink, Number(lastId));
        },
      );
    } catch (error) {
      socket.end(`HTTP/1.1 ${ERROR_STATUS[toPiWebError(error).code]} Refused\r\nConnection: close\r\n\r\n`);
    }
  });
}
