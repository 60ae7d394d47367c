import { randomBytes } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createContext } from "hibana";
import { parseAllDocuments } from "yaml";
import { hibana, ROOT, temporaryFolder, until } from "../cluster/support.ts";

const GROUPS = { pods: "/api/v1", secrets: "/api/v1", leases: "/apis/coordination.k8s.io/v1", jobs: "/apis/batch/v1" };

export const ONE_EXECUTOR = { "executor.instances": 1 };

export function manifest(file) {
  return parseAllDocuments(readFileSync(join(ROOT, "deploy", file), "utf8")).map((document) => document.toJS());
}

/**
 * A namespace set up as the manual says, which admits only pods of the restricted security profile. Until it is
 * disposed of, `KUBECONFIG` holds a user of it, who has the two shipped roles and nothing more.
 */
export async function openNamespace(plane, defaults, server = plane.server) {
  const { api } = plane;
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  const { name } = (await api("POST", "/api/v1/namespaces", { metadata: { generateName: "test-", labels } })).metadata;
  const pathOf = (kind) => `${GROUPS[kind]}/namespaces/${name}/${kind}`;
  const apply = (object) => {
    const group = object.apiVersion === "v1" ? "/api/v1" : `/apis/${object.apiVersion}`;
    return api("POST", `${group}/namespaces/${name}/${object.kind.toLowerCase()}s?fieldValidation=Strict`, object);
  };
  const list = async (kind) => (await api("GET", pathOf(kind))).items;

  const shipped = manifest("rbac.yaml");
  const binding = shipped.find(({ kind }) => kind === "RoleBinding");
  const bindings = ["hibana-driver", "hibana-submitter"].map((role) => ({
    ...binding,
    metadata: { name: `user-${role}` },
    roleRef: { ...binding.roleRef, name: role },
    subjects: [{ kind: "ServiceAccount", name: "user" }],
  }));
  const user = { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "user" } };
  for (const object of [...shipped, user, ...bindings]) await apply(object);
  // The server learns of bindings a moment after it stores them, and in order.
  const resourceAttributes = { namespace: name, verb: "list", group: "batch", resource: "jobs" };
  const review = { spec: { user: `system:serviceaccount:${name}:user`, resourceAttributes } };
  await until(
    async () => (await api("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)).status.allowed,
  );

  const folder = temporaryFolder();
  mkdirSync(join(folder.path, "node_modules"));
  symlinkSync(ROOT, join(folder.path, "node_modules/hibana"));
  writeFileSync(join(folder.path, "package.json"), JSON.stringify({ type: "module", dependencies: { hibana: "*" } }));
  const contexts = [];
  process.env.KUBECONFIG = plane.writeKubeconfig({ token: await plane.tokenOf(name, "user") }, name, server);
  const env = { HIBANA_MASTER: "k8s://test", HIBANA_COMMAND_LINE_CONF: JSON.stringify(defaults), HOME: folder.path };
  const space = {
    name,
    env,
    folder: folder.path,
    apply,
    pathOf,
    list,
    remove: (kind, id, options) => api("DELETE", `${pathOf(kind)}/${id}`, options),
    isEmpty: async () => (await Promise.all(Object.keys(GROUPS).map(list))).flat().length === 0,
    write(file, content) {
      writeFileSync(
        join(folder.path, file),
        typeof content === "object" && !content.length ? JSON.stringify(content) : content,
      );
      return join(folder.path, file);
    },
    cli: (...args) => hibana(args, env, folder.path),
    status: async (...id) => JSON.parse((await space.cli("status", "--json", ...id)).stdout),
    /** Waits for a submitted driver's Job to end, and gives what `hibana status` says then. */
    async ending(id) {
      const isOver = ({ type }) => type === "Complete" || type === "Failed";
      await until(async () => (await api("GET", `${pathOf("jobs")}/${id}`)).status.conditions?.some(isOver));
      return space.status(id);
    },
    /** A context, with the events that it has published by tag. */
    async context(conf = {}, master = "k8s://test") {
      const sc = await createContext({ master, conf: { ...defaults, ...conf } });
      contexts.push(sc);
      const events = [];
      sc.addListener((event) => events.push(event));
      return Object.assign(sc, { heard: (tag) => events.filter((event) => event._tag === tag) });
    },
    /** Writes a script, with `sc` in it, into a project that has Hibana. */
    script: (body) =>
      space.write("job.ts", `import { createContext } from "hibana";\nconst sc = await createContext();\n${body}`),
    /** A script that does not fit in a Secret, as `ballast` is 2 MiB of noise. */
    largeScript: (body) => space.write("job.ts", `const ballast = "${randomBytes(2 ** 20).toString("hex")}";\n${body}`),
    async submit(...args) {
      const { stdout, stderr, code } = await space.cli("run", "--deploy-mode", "cluster", ...args);
      if (code !== 0) throw new Error(stderr);
      return stdout.trim();
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(contexts.map((sc) => sc.stop()));
      for (const kind of ["jobs", "leases", "pods"])
        await api("DELETE", pathOf(kind), { propagationPolicy: "Background" });
      process.env.KUBECONFIG = join(folder.path, "none");
      folder[Symbol.dispose]();
    },
  };
  return space;
}
