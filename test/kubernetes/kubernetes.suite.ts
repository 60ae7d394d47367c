import { afterAll, beforeAll } from "bun:test";
import { rig } from "./rig.ts";
import "./cases/contract.ts";
import "./cases/executors.ts";
import "./cases/access.ts";
import "./cases/watch.ts";
import "./cases/troubles.ts";
import "./cases/drivers.ts";

beforeAll(rig.start, 600_000);
afterAll(rig.stop);
