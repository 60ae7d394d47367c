/** Drivers, executors and daemons run one another's code and messages, so all must be of the same release. */
export const VERSION = "0.1.0";

export function versionMismatch(theirs: string): string {
  return `Hibana ${theirs.slice(0, 40)} cannot work with Hibana ${VERSION}. Install the same version on every machine.`;
}
