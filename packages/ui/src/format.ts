// Numbers as people read them. Intl is avoided, since its first use costs tens of milliseconds.

function threeDigits(value: number): string {
  return String(Number(value.toFixed(value < 10 ? 2 : value < 100 ? 1 : 0)));
}

export function count(value: number): string {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function plural(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

export function rate(value: number): string {
  return value < 1000 ? threeDigits(value) : count(value);
}

export function bytes(value: number): string {
  const power = Math.max(0, Math.min(4, Math.floor(Math.log2(value) / 10)));
  return `${threeDigits(value / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function duration(ms: number): string {
  if (ms < 999.5) return `${threeDigits(ms)} ms`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${Number((ms / 1000).toFixed(1))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function shorten(text: string, width: number): string {
  return text.length > width ? `${text.slice(0, width - 1)}…` : text;
}

/** Users' text must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(/[^\P{Cc}\n\t]/gu, " ");
}

/** A master stores success as `finished`. People see the same word for it everywhere. */
export function statusWord(state: string): string {
  return state === "finished" ? "succeeded" : state;
}

/** Orders ids as people count: 2 before 10. */
export function naturally(a: string, b: string): number {
  return a.localeCompare(b, "en", { numeric: true });
}
