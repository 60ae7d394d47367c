// Bun evaluates a CommonJS file while it is still fetching the import graph, before any ES module has run. That is the
// one moment at which the process can restart without running the user's code twice.
module.exports = globalThis.__hibana?.isTransforming ? {} : require("./autoload.ts");
