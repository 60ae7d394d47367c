export { setClassSource } from "./class-copies.ts";
export { classIdOf, classShipment, errorClassIdOf, prototypeOf } from "./classes.ts";
export { UnshippableError } from "./errors.ts";
export { relocateModules } from "./locations.ts";
export { loadExport, type ModuleRef, prepare, requireExport } from "./modules.ts";
export { type Opened, open } from "./open.ts";
export { isSchema } from "./runtime.ts";
export { refreshClassIds, ship } from "./ship.ts";
export { type Shipment, type Shippable, shipAs } from "./shipment.ts";
