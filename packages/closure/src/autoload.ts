import { obstacleToRestart } from "./launch/obstacles.ts";
import { restartWithPreload } from "./launch/restart.ts";
import { require } from "./modules.ts";
import { runtime } from "./runtime.ts";

// The files that import Hibana have been read by now, too early to be instrumented. If none of them has run, the
// process starts again with the transform in place.
if (!runtime.isTransforming) {
  runtime.lateBecause = obstacleToRestart();
  if (runtime.lateBecause === undefined) restartWithPreload();
  require("./preload.ts");
}
