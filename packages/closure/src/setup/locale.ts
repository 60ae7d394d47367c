type Method = (this: unknown, ...args: unknown[]) => unknown;

let current: string | undefined;
let isInstalled = false;

/** The default comes last, as it also stands in for a locale that is not supported. */
function withDefault(args: unknown[], position: number): unknown[] {
  const given = args[position];
  args[position] = given === undefined ? current : [given, current].flat();
  return args;
}

function install(): void {
  const temporal: object = Reflect.get(globalThis, "Temporal") ?? {};
  const times = Object.getOwnPropertyNames(temporal).map((name) => Reflect.get(temporal, name).prototype ?? {});
  for (const prototype of [String.prototype, Number.prototype, BigInt.prototype, Date.prototype, ...times]) {
    for (const name of Object.getOwnPropertyNames(prototype).filter((name) => /^toLocale|^localeCompare$/.test(name))) {
      const method: Method = Reflect.get(prototype, name);
      const position = name === "localeCompare" ? 1 : 0;
      Reflect.set(prototype, name, function (this: unknown, ...args: unknown[]) {
        return method.apply(this, withDefault(args, position));
      });
    }
  }
  for (const name of Object.getOwnPropertyNames(Intl)) {
    const type = Reflect.get(Intl, name);
    if (!("supportedLocalesOf" in type)) continue;
    const handler: ProxyHandler<Method> = {
      apply: (target, self, args) => Reflect.apply(target, self, withDefault(args, 0)),
      construct: (target, args, newTarget) => Reflect.construct(target, withDefault(args, 0), newTarget),
    };
    Reflect.set(Intl, name, new Proxy(type, handler));
  }
}

export function defaultLocale(): string {
  return new Intl.NumberFormat().resolvedOptions().locale;
}

/** No runtime can change its default locale, so where it differs from the driver's, that is passed to each call. */
export function useLocale(locale: string): void {
  current ??= defaultLocale();
  if (locale === current) return;
  current = locale;
  if (!isInstalled) install();
  isInstalled = true;
}
