import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { asUrlHost } from "../http/access.ts";
import { messageOf } from "../protocol/errors.ts";

const DEFAULT_PORT = 3000;
const PORTS_TRIED = 20;

/** Returns the server's URL. A port that the user named is used or fails; the default one moves up when taken. */
export async function listen(
  server: Server,
  { address, port: named }: { address: string; port?: number },
  warn: (message: string) => void,
): Promise<string> {
  for (let port = named ?? DEFAULT_PORT; ; port++) {
    try {
      await once(server.listen(port, address), "listening");
      if (named === undefined && port !== DEFAULT_PORT)
        warn(`Port ${DEFAULT_PORT} is taken, so this host uses ${port}.`);
      const isEverywhere = address === "0.0.0.0" || address === "::";
      return `http://${isEverywhere ? "127.0.0.1" : asUrlHost(address)}:${(server.address() as AddressInfo).port}`;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE")
        throw new Error(`Cannot listen on ${address}: ${messageOf(error)}`);
      if (named !== undefined) throw new Error(`Port ${port} is in use. Free it, or choose another with --port.`);
      if (port === DEFAULT_PORT + PORTS_TRIED)
        throw new Error(`Ports ${DEFAULT_PORT} to ${port} are in use. Choose one with --port.`);
    }
  }
}
