import "./settings.ts";

export { rememberSource } from "./model/sources.ts";
export { historyOptions, Monitor, monitorLayer } from "./monitor.ts";
export { failureReport } from "./terminal/report.ts";
export { reportUncaughtFailures } from "./terminal/uncaught.ts";
