import { join } from "node:path";

// Tests record their runs here, and not in the developer's own history.
process.env.HIBANA_HOME ??= join(import.meta.dirname, "../../.cache/home");

// Nor do they use the developer's AWS identity, or the machine's.
for (const name of Object.keys(process.env)) if (name.startsWith("AWS_")) delete process.env[name];
process.env.AWS_EC2_METADATA_DISABLED = "true";
process.env.AWS_CONFIG_FILE = join(process.env.HIBANA_HOME, "no-aws-config");
process.env.AWS_SHARED_CREDENTIALS_FILE = process.env.AWS_CONFIG_FILE;
