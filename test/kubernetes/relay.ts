import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A way to the API server that can be cut, while everything else still reaches it. */
export async function startRelay(port) {
  const sockets = new Set();
  let isCut = false;
  const relay = createServer((client) => {
    if (isCut) return client.destroy();
    const upstream = connect(port, "127.0.0.1");
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).on("close", () => sockets.delete(from));
      from.pipe(to);
    }
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  return {
    server: `https://127.0.0.1:${relay.address().port}`,
    async whileCut(act) {
      cut();
      await act();
      isCut = false;
    },
    [Symbol.dispose]() {
      cut();
      relay.close();
    },
  };
}
