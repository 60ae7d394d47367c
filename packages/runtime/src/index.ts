export { runtime } from "./current.ts";
export { BoundedMap, cached } from "./maps.ts";
export { orElse } from "./or-else.ts";
export { advise, paging } from "./paging.ts";
export { isRunning, processIdScope, startTimeOf } from "./processes.ts";
