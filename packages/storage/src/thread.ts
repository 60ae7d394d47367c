export { blockClient } from "./blocks/client.ts";
export { memoryClient } from "./memory/client.ts";
