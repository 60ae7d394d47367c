import { once } from "node:events";
import { MessageChannel, Worker } from "node:worker_threads";
import { runtime } from "@hibana/runtime";
import { classIdOf, classShipment, ship } from "../../src/index.ts";

export function startThread() {
  const { port1, port2 } = new MessageChannel();
  const signal = new Int32Array(new SharedArrayBuffer(4));
  const workerData = { port: port2, signal };
  const worker = new Worker(new URL("./thread.ts", import.meta.url), {
    ...runtime.threadOptions?.(),
    workerData,
    transferList: [port2],
  });
  port1.on("message", (id) => {
    port1.postMessage(classShipment(id));
    Atomics.store(signal, 0, 1);
    Atomics.notify(signal, 0);
  });

  async function send(shipments, args = [], asRecord = false) {
    worker.postMessage({ shipments, args, asRecord });
    const [{ result, error }] = await once(worker, "message");
    if (error) throw Object.assign(new Error(), error);
    return result;
  }

  return {
    send,
    call: async (fn, ...args) => send([ship(fn).shipment], args),
    callForRecord: async (fn, ...args) => send([ship(fn).shipment], args, true),
    async stop() {
      port1.close();
      await worker.terminate();
    },
  };
}

export const asRecord = (instance) => ({
  classId: classIdOf(Object.getPrototypeOf(instance)),
  fields: { ...instance },
});
