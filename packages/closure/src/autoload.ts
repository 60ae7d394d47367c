import { instrumentation } from "./instrumentation.ts";
import { obstacleToRestart } from "./launch/obstacles.ts";
import { restartWithPreload } from "./launch/restart.ts";
import { require } from "./modules.ts";

// The files that import Hibana have been read by now, too early to be instrumented. If none of them has run, the
// process starts again with the transform in place.
if (!instrumentation.isTransforming) {
  instrumentation.lateBecause = obstacleToRestart();
  if (instrumentation.lateBecause === undefined) restartWithPreload();
  require("./preload.ts");
}
