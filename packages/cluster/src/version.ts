export const VERSION = "0.1.0";

/** Raised when messages, plans or shipments change, so that builds between two releases tell one another apart. */
const PROTOCOL = 10;

/** Drivers, executors and daemons run one another's code and messages, so all must have the same. */
export const WIRE_VERSION = `${VERSION}+protocol.${PROTOCOL}`;

export function versionMismatch(theirs: string): string {
  return `Hibana ${theirs.slice(0, 40)} cannot work with Hibana ${WIRE_VERSION}. Install the same version on every machine.`;
}
