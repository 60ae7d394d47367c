import { createTaskRunner } from "@hibana/task";
import { serveExecutor } from "./serve.ts";

serveExecutor(createTaskRunner);
