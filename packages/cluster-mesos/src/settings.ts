import { decimal, declareSettings, duration, flag, integer, text, unset } from "@hibana/core/config/setting";

export const mesosSettings = declareSettings({
  "mesos.coarse": flag(true, "Under mesos: executors keep their cores. Otherwise they hold them only for tasks."),
  "mesos.mesosExecutor.cores": integer(0, "Without mesos.coarse: the cores that an idle executor keeps."),
  "mesos.role": text("default", "The role whose weight and share the application has."),
  "mesos.rejectOfferDuration": duration("5s", "How long resources that the application declines stay hidden from it."),
  "mesos.weight.*": decimal(unset("1"), "On a master: a role's weight in fair sharing.", 0.001),
  "mesos.offerTimeout": duration("3s", "On a master: how long an offer may go unanswered before it is rescinded."),
});

declare global {
  interface HibanaSettings {
    mesos: typeof mesosSettings;
  }
}
