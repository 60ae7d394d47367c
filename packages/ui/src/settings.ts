import { homeFolder } from "@hibana/core";
import {
  declareSettings,
  derived,
  duration,
  flag,
  integer,
  secret,
  size,
  text,
  unset,
} from "@hibana/core/config/setting";

export const uiSettings = declareSettings({
  "ui.showConsoleProgress": flag(true, "Draw a bar for each running stage, when standard error is a terminal."),
  "ui.enabled": flag(false, "Serve the web UI while the application runs."),
  "ui.port": integer(4040, "The web UI's port. If it is taken, the next ones are tried. 0 picks a free one."),
  "ui.host": text("127.0.0.1", "The address that web pages are served on. Any but loopback needs a token."),
  "ui.token": secret("The token for web pages.", unset("none on loopback, and a random one elsewhere")),
  "ui.retainedJobs": integer(1000, "How many ended jobs of an application are remembered.", 1),
  "ui.retainedStages": integer(2000, "How many ended stages of an application are remembered.", 1),
  "ui.retainedTasks": integer(500_000, "How many tasks of an application are remembered one by one.", 1),
  "master.ui.enabled": flag(true, "On a master: serve the cluster's page. The master of a local-cluster[…] does not."),
  "master.ui.port": integer(8080, "On a master: its page's port. If it is taken, the next ones are tried."),

  "eventLog.enabled": flag(true, "Record the application for `hibana history`."),
  "eventLog.dir": text(
    derived("~/.hibana/history", () => homeFolder("history")),
    "Where runs are recorded.",
  ),
  "history.ui.port": integer(18080, "The port of `hibana history`. If it is taken, the next ones are tried."),
  "history.fs.cleaner.maxNum": integer(200, "How many runs the history keeps.", 1),
  "history.fs.cleaner.maxAge": duration("30d", "How long the history keeps a run."),
  "history.store.maxDiskUsage": size("512m", "The size above which the history drops its oldest runs.", "1m"),
});

declare global {
  interface HibanaSettings {
    ui: typeof uiSettings;
  }
}
