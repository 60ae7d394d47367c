import { Derived, HIDDEN, PLUGIN_VALUES, type Redact, type Settings, settingOf } from "@hibana/core";

/** Their options may hold credentials, and are left out. */
function pluginNames(settings: Settings): string {
  const plugins = Object.entries(settings.get("executor.plugins"));
  return plugins.map(([role, ref]) => `${role}: ${ref?.export} of ${ref?.module}`).join(", ") || "(none)";
}

/** What was set, and the defaults in force. A default that has no value is shown as its rule. */
export function shownSettings(
  settings: Settings,
  redact: Redact,
): Record<"written" | "defaults", Record<string, string>> {
  const show = (key: string): [string, string] => {
    const [input, setting] = [settings.inputOf(key), settingOf(key, settings.declared)];
    if (input === undefined) return [key, setting?.fallback instanceof Derived ? `(${setting.fallback.rule})` : ""];
    if (key === "executor.plugins") return [key, redact(pluginNames(settings))];
    const text = typeof input === "object" ? JSON.stringify(input) : String(input);
    return [key, setting?.secret ? HIDDEN : redact(text)];
  };
  const keys = Object.keys(settings.written).filter((key) => key !== PLUGIN_VALUES);
  const written = keys.filter((key) => !settings.defaulted.includes(key));
  const defaults = [...settings.declared.keys(), ...keys.filter((key) => !written.includes(key))];
  return {
    written: Object.fromEntries(written.map(show)),
    defaults: Object.fromEntries(defaults.map(show)),
  };
}

/** The meanings of plugins' settings, which `hibana history` could not otherwise know. */
export function pluginMeanings({ declared, written }: Settings): Record<string, string> {
  const keys = [...declared.keys(), ...Object.keys(written)].filter((key) => !settingOf(key));
  return Object.fromEntries(keys.map((key) => [key, settingOf(key, declared)?.doc ?? ""]));
}
