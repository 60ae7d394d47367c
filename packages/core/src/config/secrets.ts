import { type Settings, settingOf } from "./config.ts";

export const HIDDEN = "(hidden)";

const SECRET_VARIABLES = ["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "HIBANA_SECRET"];
/** A shorter secret would match ordinary words. */
const SHORTEST_SECRET = 8;

const VARIABLE_KEY = /Env\.(.*)/;
const SECRET_NAME = /SECRET|TOKEN|PASS|PWD|KEY|CRED|AUTH|PRIVATE|SALT|SIGN|COOKIE|SESSION|DSN|HOOK/i;
const ORDINARY_WORD = /^([A-Z]?[a-z]{0,14}|[A-Z]{1,5}|\d{1,4})$/;

/** A password that was not escaped may hold `/` and `@`, so the login reaches to the URL's last `@`. */
const LOGIN_WITH_PASSWORD =
  /(:\/\/)(?!\[|[^\s/]{0,200},\w+:\/\/|[\w.-]+:\d+(?:\/@|['),]))([^\s"`/:]{0,200}:(?:(?!:\/\/)[^\s"`]){0,500})@/g;
const LOGIN = /(:\/\/)([^\s/"'`]{1,500})@/g;
/** In a URL that is itself URL-encoded, perhaps twice. */
const ENCODED_LOGIN = /(%(?:25)?3A%(?:25)?2F%(?:25)?2F)[^\s"`&]{1,1500}(%(?:25)?40)/gi;
const PARAMETER =
  /((?:[?&;]|%3F|%26)[\w-]{0,30}(?:password|passwd|pwd|secret|token|signature|api_?key)(?:=|%3D))[^\s"'`&]+/gi;

export type Redact = (text: string) => string;

/** Takes the passwords of URLs out of text. */
export function hidePasswords(text: string): string {
  return text
    .replace(LOGIN_WITH_PASSWORD, `$1${HIDDEN}@`)
    .replace(LOGIN, `$1${HIDDEN}@`)
    .replace(ENCODED_LOGIN, `$1${HIDDEN}$2`)
    .replace(PARAMETER, `$1${HIDDEN}`);
}

/** A variable for executors may be a secret, but not one such as NODE_ENV=production or TZ=Europe/Berlin. */
function isOrdinary(key: string, value: string): boolean {
  const [, variable] = VARIABLE_KEY.exec(key) ?? [];
  if (variable === undefined || SECRET_NAME.test(variable)) return false;
  return value.split(/[\s/_.,:=-]/).every((word) => ORDINARY_WORD.test(word));
}

/** Takes an application's secrets, and the passwords of URLs, out of text that will be kept or shown. */
export function redactor(settings: Settings): Redact {
  const secrets = SECRET_VARIABLES.map((name) => process.env[name] ?? "");
  for (const key of new Set([...settings.declared.keys(), ...Object.keys(settings.written)])) {
    const isSecret = settingOf(key, settings.declared)?.secret;
    const input = isSecret ? settings.inputOf(key) : settings.written[key];
    if (typeof input !== "string" && typeof input !== "number") continue;
    const value = String(input);
    if (isSecret && !isOrdinary(key, value)) secrets.push(value);
    for (const [, , login] of value.matchAll(LOGIN_WITH_PASSWORD)) {
      const password = login.slice(login.indexOf(":") + 1);
      secrets.push(password, new URLSearchParams(`=${password}`).get("") ?? "");
    }
  }
  const spellings = secrets
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .flatMap((secret) => [secret, encodeURIComponent(secret.toWellFormed())])
    .sort((a, b) => b.length - a.length);
  return (text) => hidePasswords(spellings.reduce((rest, secret) => rest.replaceAll(secret, HIDDEN), text));
}
