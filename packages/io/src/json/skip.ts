// Checks values that a scanner has no code for. Each function gives the position after the value, or -1 to leave the
// line to the library.

const MAX_DEPTH = 64;
type Words = readonly Uint8Array[];
const spelled = (...words: string[]): Words => words.map((word) => Buffer.from(word));
export const JSON_WORDS: Words = spelled("null", "true", "false");
export const WORDS_WITH_PYTHONS: Words = [...JSON_WORDS, ...spelled("NaN", "Infinity", "-Infinity")];
const ESCAPES = Uint8Array.from({ length: 256 }, (_, byte) => Number('"\\/bfnrt'.includes(String.fromCharCode(byte))));

const isDigit = (byte: number): boolean => byte >= 48 && byte <= 57;
const isHex = (byte: number): boolean => isDigit(byte) || ((byte | 32) >= 97 && (byte | 32) <= 102);

/** Passes the escape whose backslash is at `at`. */
export function afterEscape(bytes: Uint8Array, at: number): number {
  if (bytes[at] !== 92) return -1;
  if (bytes[at + 1] !== 117) return ESCAPES[bytes[at + 1]] === 1 ? at + 2 : -1;
  return isHex(bytes[at + 2]) && isHex(bytes[at + 3]) && isHex(bytes[at + 4]) && isHex(bytes[at + 5]) ? at + 6 : -1;
}

function afterString(bytes: Uint8Array, start: number): number {
  for (let at = start + 1; at >= 0; ) {
    const byte = bytes[at];
    if (byte === 34) return at + 1;
    at = byte >= 32 && byte !== 92 ? at + 1 : afterEscape(bytes, at);
  }
  return -1;
}

function afterDigits(bytes: Uint8Array, start: number): number {
  let at = start;
  while (isDigit(bytes[at])) at++;
  return at > start ? at : -1;
}

function afterNumber(bytes: Uint8Array, firstDigit: number): number {
  let at = bytes[firstDigit] === 48 ? firstDigit + 1 : afterDigits(bytes, firstDigit);
  if (bytes[at] === 46) at = afterDigits(bytes, at + 1);
  if (at < 0 || (bytes[at] | 32) !== 101) return at;
  return afterDigits(bytes, bytes[at + 1] === 43 || bytes[at + 1] === 45 ? at + 2 : at + 1);
}

function afterWord(bytes: Uint8Array, start: number, words: Words): number {
  for (let index = 0; index < words.length; index++) {
    const word = words[index];
    let same = 0;
    while (same < word.length && bytes[start + same] === word[same]) same++;
    if (same === word.length) return start + same;
  }
  return -1;
}

function afterSpaces(bytes: Uint8Array, start: number): number {
  let at = start;
  while (bytes[at] === 32 || bytes[at] === 9) at++;
  return at;
}

function afterMembers(bytes: Uint8Array, start: number, depth: number, words: Words): number {
  const isObject = bytes[start] === 123;
  const close = bytes[start] + 2;
  let at = afterSpaces(bytes, start + 1);
  if (bytes[at] === close) return at + 1;
  for (;;) {
    if (isObject) {
      at = bytes[at] === 34 ? afterString(bytes, at) : -1;
      if (at < 0) return -1;
      at = afterSpaces(bytes, at);
      if (bytes[at] !== 58) return -1;
      at = afterSpaces(bytes, at + 1);
    }
    at = afterValue(bytes, at, depth + 1, words);
    if (at < 0) return -1;
    at = afterSpaces(bytes, at);
    if (bytes[at] !== 44) return bytes[at] === close ? at + 1 : -1;
    at = afterSpaces(bytes, at + 1);
  }
}

export function afterValue(bytes: Uint8Array, start: number, depth: number, words: Words): number {
  const byte = bytes[start];
  if (byte === 34) return afterString(bytes, start);
  if (isDigit(byte)) return afterNumber(bytes, start);
  if (byte === 45 && isDigit(bytes[start + 1])) return afterNumber(bytes, start + 1);
  if (byte !== 91 && byte !== 123) return afterWord(bytes, start, words);
  return depth < MAX_DEPTH ? afterMembers(bytes, start, depth, words) : -1;
}
