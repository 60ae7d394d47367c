// `npm run test:postgres`. All cases share one server.
import "./cases/reads.ts";
import "./cases/filters.ts";
import "./cases/types.ts";
import "./cases/saves.ts";
import "./cases/connections.ts";
import "./cases/nightly.ts";
