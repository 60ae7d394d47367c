import { GIB, MasterWorld } from "../../cluster/test/world.ts";
import { standaloneMaster } from "../src/index.ts";

export { GIB, TIMEOUT_MS } from "../../cluster/test/world.ts";

export class World extends MasterWorld {
  constructor(policy = {}) {
    super(standaloneMaster, { spreadOut: true, maxExecutorRetries: 3, ...policy });
  }

  addApplication(id, asks = {}) {
    const driver = { applicationId: id, token: id, place: { address: "driver", port: 1 }, timeoutMs: 1 };
    const description = { id, name: id, driver, env: {}, executorMemoryBytes: GIB, ...asks };
    const application = { description, connected: 0, registered: 0, heard: [] };
    this.applications.set(id, application);
    return application;
  }

  beatApplication(application) {
    const answer = this.call((master) => master.request({ _tag: "ApplicationBeat", ...application }))?.answer;
    application.heard = answer?.lost?.map((loss) => loss.containerId) ?? [];
    return answer;
  }
}
