import { installPackages } from "./apt.ts";

// Installs what the tests need to make hosts and disks out of Linux namespaces.

const PACKAGES = { ip: "iproute2", unshare: "util-linux", mount: "mount" };

if (process.platform !== "linux") throw new Error("These tests need Linux namespaces.");
const PATH = `${process.env.PATH}:/usr/sbin:/sbin`;
const missing = Object.entries(PACKAGES).flatMap(([program, name]) => (Bun.which(program, { PATH }) ? [] : [name]));
if (missing.length > 0) installPackages(missing, `Install ${missing.join(" and ")}.`);
