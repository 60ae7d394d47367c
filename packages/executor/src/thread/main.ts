import { createTaskRunner } from "@hibana/task/runtime/runner";
import { serveExecutor } from "./serve.ts";

serveExecutor(createTaskRunner);
