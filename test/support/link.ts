import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A way to a loopback port that can be cut as a network is: nothing arrives, and neither end is told. */
export class Link {
  /** A connection breaks when it carries this text. */
  breakOn;
  #sockets = new Set();
  #isCut = false;
  #server = createServer((near) => {
    const far = connect(this.target, "127.0.0.1");
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      this.#sockets.add(from);
      from.on("error", () => {});
      from.on("data", (bytes) => (this.breakOn && bytes.includes(this.breakOn) ? from.destroy() : to.write(bytes)));
      from.on("close", () => this.#isCut || to.end());
      if (this.#isCut) from.pause();
    }
  });

  static async to(target) {
    const link = Object.assign(new Link(), { target });
    await once(link.#server.listen(0, "127.0.0.1"), "listening");
    return Object.assign(link, { port: link.#server.address().port });
  }

  cut() {
    this.#isCut = true;
    for (const socket of this.#sockets) socket.pause();
  }

  /** What was held up arrives late. */
  mend() {
    this.#isCut = false;
    for (const socket of this.#sockets) socket.resume();
  }

  close() {
    this.#server.close();
    for (const socket of this.#sockets) socket.destroy();
  }
}
