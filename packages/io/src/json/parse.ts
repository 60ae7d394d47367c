/** Whether the text may hold an integer that a number cannot. It looks at one character in 16 until it finds a digit. */
export function hasLongInteger(text: string): boolean {
  const isDigit = (index: number): boolean => text.charCodeAt(index) >= 48 && text.charCodeAt(index) <= 57;
  for (let index = 15; index < text.length; index += 16) {
    if (!isDigit(index)) continue;
    let start = index;
    while (start > 0 && isDigit(start - 1)) start--;
    while (index + 1 < text.length && isDigit(index + 1)) index++;
    if (index - start >= 15 && text[start - 1] !== "." && text[start - 1] !== '"') return true;
  }
  return false;
}

type Context = { readonly source?: string };

function reviveLongInteger(_key: string, value: unknown, { source = "" }: Context = {}): unknown {
  if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
  return /^-?\d+$/.test(source) ? BigInt(source) : value;
}

/** Puts numbers in place of Python's words. `NaN` becomes a spelling of zero that the text does not have. */
function parseWithWords(text: string): unknown {
  let nan = "0e-0";
  while (text.includes(nan)) nan += "0".repeat(nan.length);
  let isInString = false;
  const standard = text.replace(/\\.|"|-?Infinity|NaN/g, (token) => {
    if (token === '"') isInString = !isInString;
    if (isInString || token === '"' || token[0] === "\\") return token;
    return ` ${token === "NaN" ? nan : token.replace("Infinity", "1e999")} `;
  });
  return JSON.parse(standard, (key, value, context?: Context) =>
    context?.source === nan ? Number.NaN : reviveLongInteger(key, value, context),
  );
}

/**
 * What Hibana takes for JSON: `JSON.parse`, but an integer beyond 2^53 becomes a bigint instead of being rounded, and
 * `NaN`, `Infinity` and `-Infinity` are numbers.
 */
export function parseJson(text: string, mayBeLong = true): unknown {
  try {
    return mayBeLong && hasLongInteger(text) ? JSON.parse(text, reviveLongInteger) : JSON.parse(text);
  } catch (error) {
    if (!/NaN|Infinity/.test(text)) throw error;
    return parseWithWords(text);
  }
}
