import { join } from "node:path";

// Tests record their runs here, and not in the developer's own history.
process.env.HIBANA_HOME ??= join(import.meta.dirname, "../../.cache/home");
