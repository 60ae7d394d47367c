import { parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { classIdOf, open, prepare, prototypeOf, setClassSource } from "../../src/index.ts";

const { port, signal } = workerData;

setClassSource((id) => {
  Atomics.store(signal, 0, 0);
  port.postMessage(id);
  Atomics.wait(signal, 0, 0);
  return receiveMessageOnPort(port).message;
});

// An instance travels as a record codec would send it: its class's id and its fields.
const revive = (arg) => (arg?.classId ? Object.assign(Object.create(prototypeOf(arg.classId)), arg.fields) : arg);

parentPort.on("message", async ({ shipments, args, asRecord }) => {
  try {
    for (const { modules } of shipments) await prepare(modules);
    const stage = shipments.map((shipment) => open(shipment));
    let values = args.map(revive);
    for (const { value } of stage) values = [typeof value === "function" ? await value(...values) : value];
    for (const opened of stage) opened.assertUnchanged();
    const [result] = values;
    parentPort.postMessage({
      result: asRecord ? { classId: classIdOf(Object.getPrototypeOf(result)), fields: { ...result } } : result,
    });
  } catch (error) {
    parentPort.postMessage({ error: { ...error, message: error.message, stack: error.stack } });
  }
});
