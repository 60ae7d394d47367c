import { settings as known, type Settings, settingOf } from "@hibana/core";

export const HIDDEN = "(hidden)";

const SECRET_VARIABLES = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HIBANA_SECRET"];
/** A shorter secret would match ordinary words. */
const SHORTEST_SECRET = 8;

export type Redact = (text: string) => string;

/** Takes this application's secrets, and the passwords of URLs, out of text that will be kept or shown. */
export function redactor(settings: Settings): Redact {
  const written = Object.entries(settings.written).filter(([key]) => settingOf(key)?.secret);
  const secrets = [...written.map(([, value]) => String(value)), ...SECRET_VARIABLES.map((name) => process.env[name])]
    .filter((secret): secret is string => secret !== undefined && secret.length >= SHORTEST_SECRET)
    .sort((a, b) => b.length - a.length);
  return (text) =>
    secrets
      .reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text)
      .replace(/:\/\/[^\s/@"'`]{1,500}@/g, `://${HIDDEN}@`);
}

export function shownSettings(settings: Settings, redact: Redact): Array<[key: string, value: string]> {
  return Object.entries(settings.written).map(([key, value]) => [
    key,
    settingOf(key)?.secret ? HIDDEN : redact(typeof value === "object" ? JSON.stringify(value) : String(value)),
  ]);
}

export function shownDefaults(): Record<string, string> {
  return Object.fromEntries(Array.from(known, ([key, { fallback }]) => [key, String(fallback ?? "")]));
}
