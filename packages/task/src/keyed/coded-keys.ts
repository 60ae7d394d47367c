import { CodedColumn, type Column, type KeyTable, Kind, take } from "@hibana/records";

const MAX_COMBINATIONS = 1 << 18;

/** The coded columns that a key is made of, if it is made of nothing else. */
function partsOf(keys: Column): CodedColumn[] | undefined {
  if (keys instanceof CodedColumn) return [keys];
  const parts = keys.kind === Kind.tuple || keys.kind === Kind.object ? keys.children.map(partsOf) : [];
  return parts.length === 0 || parts.includes(undefined) ? undefined : (parts.flat() as CodedColumn[]);
}

/** Numbers keys as a `KeyTable` does. Keys that come as codes of lasting dictionaries are looked up once each. */
export class CodedKeys {
  private knownHashes: Int32Array | undefined;
  private readonly table: KeyTable;
  private dictionaries: readonly Column[] = [];
  private shape = "";
  /** For each combination of codes, its key's id plus one and its hash. */
  private known: Int32Array | undefined;

  constructor(table: KeyTable) {
    this.table = table;
  }

  /** The hashes of the keys just given. */
  get hashes(): Int32Array {
    return this.knownHashes ?? this.table.latestHashes;
  }

  /** Call it when the table is cleared. */
  forget(): void {
    this.known = undefined;
  }

  intern(keys: Column): Int32Array {
    const parts = partsOf(keys) ?? [];
    const size = parts.reduce((product, { dictionary }) => product * (dictionary.length + 1), 1);
    const shape = keys instanceof CodedColumn ? "" : keys.fields;
    const isSame =
      shape === this.shape &&
      parts.length === this.dictionaries.length &&
      parts.every(({ dictionary }, index) => dictionary === this.dictionaries[index]);
    if (!isSame) [this.dictionaries, this.shape, this.known] = [parts.map((part) => part.dictionary), shape, undefined];
    const lasts = parts.every(({ isShared }) => isShared);
    // Clearing a large table of combinations pays only if the dictionaries come again.
    if (!lasts || parts.length === 0 || size > (isSame ? MAX_COMBINATIONS : keys.length)) {
      this.knownHashes = undefined;
      return this.table.intern(keys);
    }
    this.known ??= new Int32Array(2 * size);
    return this.lookUp(keys, combinations(parts, keys.length), this.known);
  }

  /** Turns the combinations into ids. */
  private lookUp(keys: Column, slots: Int32Array, known: Int32Array): Int32Array {
    const fresh: number[] = [];
    for (let row = 0; row < slots.length; row++) {
      if (known[2 * slots[row]] !== 0) continue;
      known[2 * slots[row]] = -1;
      fresh.push(row);
    }
    if (fresh.length > 0) {
      const ids = this.table.intern(take(keys, Int32Array.from(fresh)));
      const hashes = this.table.latestHashes;
      for (let index = 0; index < fresh.length; index++) {
        known[2 * slots[fresh[index]]] = ids[index] + 1;
        known[2 * slots[fresh[index]] + 1] = hashes[index];
      }
    }
    const hashes = new Int32Array(slots.length);
    for (let row = 0; row < slots.length; row++) {
      hashes[row] = known[2 * slots[row] + 1];
      slots[row] = known[2 * slots[row]] - 1;
    }
    this.knownHashes = hashes;
    return slots;
  }
}

function combinations(parts: readonly CodedColumn[], length: number): Int32Array {
  const slots = new Int32Array(length);
  for (const { codes, dictionary } of parts) {
    const base = dictionary.length + 1;
    for (let row = 0; row < length; row++) slots[row] = Math.imul(slots[row], base) + codes[row] + 1;
  }
  return slots;
}
