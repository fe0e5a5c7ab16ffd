// A chat room to try the bridge against: POST { author, text } to write, GET ?after=N to read.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const messages = [];

const server = createServer(async (request, response) => {
  if (request.method === "POST") {
    const { author, text } = Object(await json(request).catch(() => undefined));
    if (!author || !text) return response.writeHead(400).end("Send JSON with an author and a text.\n");
    messages.push({ id: randomUUID(), author, text });
    console.log(`${author}: ${text}`);
  }
  response.end(JSON.stringify(messages.slice(Number(new URL(request.url, "http://room").searchParams.get("after")))));
});
server.listen(Number(process.argv[2] ?? 3999), "127.0.0.1", () =>
  console.log(`The room is at http://127.0.0.1:${server.address().port}/`),
);
