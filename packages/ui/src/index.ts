export { rememberSource } from "./model/sources.ts";
export { historyOptions, Monitor, monitorLayer } from "./monitor.ts";
export { failureReport, reportUncaughtFailures } from "./terminal/report.ts";
