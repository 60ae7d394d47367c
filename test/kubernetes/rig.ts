import { temporaryFolder } from "../cluster/support.ts";
import { IMAGE, startAgent } from "./agent.ts";
import { startControlPlane } from "./control-plane.ts";
import { openNamespace } from "./namespace.ts";

const folder = temporaryFolder();

/** The one cluster that all cases share, each in a namespace of its own. */
export const rig = {
  async start() {
    rig.plane = await startControlPlane(folder.path);
    rig.agent = await startAgent(rig.plane, folder.path);
  },
  open: (server) => openNamespace(rig.plane, { "kubernetes.container.image": IMAGE }, server),
  async stop() {
    await rig.agent?.stop();
    await rig.plane?.stop();
    folder[Symbol.dispose]();
  },
};
