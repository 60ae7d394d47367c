import "./settings.ts";

export { rememberSource } from "./model/sources.ts";
export { historyOptions, Monitor, monitorLayer } from "./monitor.ts";
export { failureReport, reportOf } from "./terminal/report.ts";
export { watchUncaught } from "./terminal/uncaught.ts";
