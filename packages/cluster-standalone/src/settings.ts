import { declareSettings, flag, integer, unset } from "@hibana/core/config/setting";

export const standaloneSettings = declareSettings({
  "deploy.defaultCores": integer(unset("no limit"), "On a master: the cores for an application without cores.max.", 1),
  "deploy.spreadOut": flag(true, "On a master: spread an application over workers, rather than fill each in turn."),
  "deploy.maxExecutorRetries": integer(10, "On a master: executor failures in a row that end an application.", 1),
});

declare global {
  interface HibanaSettings {
    standalone: typeof standaloneSettings;
  }
}
