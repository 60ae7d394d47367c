import { open, type Shipment } from "@hibana/closure";

/** What shared variables need to know, and to report, while the shipment that holds them is opened. */
interface Opening {
  readonly rddId: number;
  /** Must settle before the functions are called. */
  readonly pending: Promise<unknown>[];
}

let opening: Opening | undefined;

export function currentOpening(): Opening | undefined {
  return opening;
}

export type Opened = ReturnType<typeof open> & Opening;

export function openFor(rddId: number, shipment: Shipment, name?: string): Opened {
  const outer = opening;
  const inner: Opening = { rddId, pending: [] };
  opening = inner;
  try {
    return { ...open(shipment, name), ...inner };
  } finally {
    opening = outer;
  }
}
