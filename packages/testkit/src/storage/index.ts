export type { Contract, ContractOptions } from "./faults.ts";
export { type RigOptions, StorageRig } from "./rig.ts";
export { digestsOf, type FrameSpec, framesOf, type ScriptStep } from "./script.ts";
export { shuffleContract } from "./shuffle-contract.ts";
export { storeContract } from "./store-contract.ts";
