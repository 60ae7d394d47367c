import { Derived, PLUGIN_VALUES, type Settings, settingOf } from "@hibana/core";

export const HIDDEN = "(hidden)";

const SECRET_VARIABLES = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HIBANA_SECRET"];
/** A shorter secret would match ordinary words. */
const SHORTEST_SECRET = 8;

export type Redact = (text: string) => string;

/** Takes this application's secrets, and the passwords of URLs, out of text that will be kept or shown. */
export function redactor(settings: Settings): Redact {
  const keys = [...settings.declared.keys(), ...Object.keys(settings.written)];
  const inputs = keys.filter((key) => settingOf(key, settings.declared)?.secret).map(settings.inputOf);
  const secrets = [
    ...inputs.map((input) => (typeof input === "number" ? String(input) : input)),
    ...SECRET_VARIABLES.map((name) => process.env[name]),
  ]
    .filter((secret): secret is string => typeof secret === "string" && secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return (text) =>
    secrets
      .reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text)
      .replace(/:\/\/[^\s/@"'`]{1,500}@/g, `://${HIDDEN}@`);
}

/** What was set, and the defaults in force. A default that has no value is shown as its rule. */
export function shownSettings(
  settings: Settings,
  redact: Redact,
): Record<"written" | "defaults", Record<string, string>> {
  const show = (key: string): [string, string] => {
    const [input, setting] = [settings.inputOf(key), settingOf(key, settings.declared)];
    if (input === undefined) return [key, setting?.fallback instanceof Derived ? `(${setting.fallback.rule})` : ""];
    const text = typeof input === "object" ? JSON.stringify(input) : String(input);
    return [key, setting?.secret && text !== "{}" ? HIDDEN : redact(text)];
  };
  const written = Object.keys(settings.written).filter((key) => key !== PLUGIN_VALUES);
  return {
    written: Object.fromEntries(written.map(show)),
    defaults: Object.fromEntries(settings.declared.keys().map(show)),
  };
}

/** The meanings of plugins' settings, which `hibana history` could not otherwise know. */
export function pluginMeanings({ declared, written }: Settings): Record<string, string> {
  const keys = [...declared.keys(), ...Object.keys(written)].filter((key) => !settingOf(key));
  return Object.fromEntries(keys.map((key) => [key, settingOf(key, declared)?.doc ?? ""]));
}
