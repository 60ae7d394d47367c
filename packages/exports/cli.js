#!/bin/sh
":" /*
# To a shell this is a script that finds a runtime, and to that runtime it is a module.
for bun in bun "${0%hibana}bun" ./node_modules/.bin/bun "${BUN_INSTALL:-$HOME/.bun}/bin/bun"; do
  command -v "$bun" >/dev/null && exec "$bun" "$0" "$@"
done
for deno in deno "${0%hibana}deno" ./node_modules/.bin/deno "${DENO_INSTALL:-$HOME/.deno}/bin/deno"; do
  command -v "$deno" >/dev/null && exec "$deno" run -A "$0" "$@"
done
command -v node >/dev/null && exec node "$0" "$@"
echo 'Hibana runs on Bun, Deno or Node.js, and found none. To add Bun to this project: npm install bun' >&2
exit 127
*/;
import "./supported.js";
import "#cli";
