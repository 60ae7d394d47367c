import { runtime } from "@hibana/runtime";
import { hideInstrumentation } from "./function-text.ts";
import { instrumentation } from "./instrumentation.ts";
import { USER_SCRIPT } from "./locations.ts";
import { lowerUserFiles } from "./modules.ts";
import { alignLines, withLineMap } from "./transform/align-lines.ts";
import { instrument } from "./transform/instrument.ts";
import { loadParser } from "./transform/syntax.ts";

function ofCompiled(path: string, compiled: string, url: string): string | undefined {
  const aligned = alignLines(path, compiled);
  return aligned === undefined ? undefined : withLineMap(instrument(path, aligned), url);
}

// Instruments the user's files that load from now on.
if (!instrumentation.isTransforming) {
  instrumentation.isTransforming = true;
  hideInstrumentation();
  runtime.transformModules({ paths: USER_SCRIPT, prepare: loadParser, ofSource: instrument, ofCompiled });
  lowerUserFiles();
}
