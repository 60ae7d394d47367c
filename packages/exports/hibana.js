import "./supported.js";
// Early, so that a restart comes before the engine has been read.
import "#autoload";

export * from "#hibana";
