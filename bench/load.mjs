import { connect } from "node:net";

/**
 * Requests a second over `connections` kept-alive sockets, one request at a time on each, for `ms` or about `most` requests.
 * Raw sockets, because an HTTP client would use more of the processor than the servers that it measures.
 */
export async function requestsPerSecond(
  url,
  { connections = 32, ms = 2000, most = Infinity, body, headers = "" } = {},
) {
  const { host, hostname, port, pathname } = new URL(url);
  const head = `${body ? "POST" : "GET"} ${pathname} HTTP/1.1\r\nHost: ${host}\r\n${headers}`;
  const request = Buffer.from(
    body ? `${head}Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}` : `${head}\r\n`,
  );
  const start = performance.now();
  let answered = 0;

  const client = () =>
    new Promise((resolve, reject) => {
      let missing = 0;
      const onRead = (length, buffer) => {
        if (missing === 0) {
          const text = buffer.toString("latin1", 0, Math.min(length, 1024));
          if (!text.startsWith("HTTP/1.1 200")) return reject(new Error(text));
          missing = text.indexOf("\r\n\r\n") + 4 + Number(/content-length: (\d+)/i.exec(text)[1]);
        }
        missing -= length;
        if (missing > 0) return;
        answered++;
        if (answered < most && performance.now() - start < ms) socket.write(request);
        else resolve(socket.destroy());
      };
      const socket = connect({
        host: hostname,
        port,
        noDelay: true,
        onread: { buffer: Buffer.alloc(256 * 1024), callback: onRead },
      });
      socket.on("error", reject).write(request);
    });
  await Promise.all(Array.from({ length: connections }, client));
  return (answered * 1000) / (performance.now() - start);
}
