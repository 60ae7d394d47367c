import {
  CodedColumn,
  type Column,
  fromValues,
  generate,
  joined,
  type KeyTable,
  Kind,
  memoized,
  take,
  withRoom,
} from "@hibana/records";

const MAX_COMBINATIONS = 1 << 18;

const FLAGS = fromValues([false, true]);

/** The coded columns that a key is made of, if it is made of nothing else. */
function partsOf(keys: Column): CodedColumn[] | undefined {
  if (keys instanceof CodedColumn) return [keys];
  if (keys.kind === Kind.boolean)
    return [new CodedColumn(FLAGS, new Int32Array(keys.data.subarray(0, keys.length) as Uint8Array))];
  const parts = keys.kind === Kind.tuple || keys.kind === Kind.object ? keys.children.map(partsOf) : [];
  return parts.length === 0 || parts.includes(undefined) ? undefined : (parts.flat() as CodedColumn[]);
}

/** The way in which a key is made of its parts. */
const shapeOf = (keys: Column): string =>
  keys instanceof CodedColumn ? "" : `${keys.kind}${keys.label}${keys.fields}(${keys.children.map(shapeOf)})`;

/** Numbers keys as a `KeyTable` does. Keys that come as codes of lasting dictionaries are looked up once each. */
export class CodedKeys {
  private readonly table: KeyTable;
  private dictionaries: readonly Column[] = [];
  private shape = "";
  /** For each combination of codes, its key's id plus one. */
  private known: Int32Array | undefined;
  private ids: Int32Array = new Int32Array(0);
  /** The ids just given, unless the table gave them, and the hash for each such id. */
  private latest: Int32Array | undefined;
  private hashById: Int32Array = new Int32Array(0);

  constructor(table: KeyTable) {
    this.table = table;
  }

  /** The hashes of the keys just given. */
  get hashes(): Int32Array {
    const { latest, hashById } = this;
    if (!latest) return this.table.latestHashes;
    const hashes = new Int32Array(latest.length);
    for (let row = 0; row < latest.length; row++) hashes[row] = hashById[latest[row]];
    return hashes;
  }

  /** Call it when the table is cleared. */
  forget(): void {
    this.known = undefined;
  }

  /** The ids last until the next call. */
  intern(keys: Column): Int32Array {
    this.latest = undefined;
    if (this.ids.length < keys.length) this.ids = new Int32Array(keys.length);
    const ids = this.ids.subarray(0, keys.length);
    const parts = partsOf(keys);
    if (!parts?.every(({ isShared }) => isShared)) return this.table.intern(keys, ids);
    const size = parts.reduce((product, { dictionary }) => product * (dictionary.length + 1), 1);
    const shape = shapeOf(keys);
    const isSame =
      shape === this.shape && parts.every(({ dictionary }, index) => dictionary === this.dictionaries[index]);
    if (!isSame) [this.dictionaries, this.shape, this.known] = [parts.map((part) => part.dictionary), shape, undefined];
    // Clearing a large table of combinations pays only if the dictionaries come again.
    if (size > (isSame ? MAX_COMBINATIONS : keys.length)) return this.table.intern(keys, ids);
    this.known ??= new Int32Array(size);
    this.latest = ids;
    const inputs = parts.map(({ codes }) => codes);
    const bases = parts.map(({ dictionary }) => dictionary.length + 1);
    const find = finders(String(parts.length));
    if (find(inputs, bases, this.known, ids) >= 0) return ids;
    this.learn(keys, ids, this.known);
    find(inputs, bases, this.known, ids);
    return ids;
  }

  private learn(keys: Column, found: Int32Array, known: Int32Array): void {
    const fresh: number[] = [];
    for (let row = 0; row < found.length; row++) {
      if (found[row] >= 0 || known[~found[row]] !== 0) continue;
      known[~found[row]] = -1;
      fresh.push(row);
    }
    const ids = this.table.intern(take(keys, Int32Array.from(fresh)));
    const hashes = this.table.latestHashes;
    this.hashById = withRoom(this.hashById, this.hashById.length, this.table.size);
    for (let index = 0; index < fresh.length; index++) {
      known[~found[fresh[index]]] = ids[index] + 1;
      this.hashById[ids[index]] = hashes[index];
    }
  }
}

/** Gives each row its key's id, or else the complement of its combination. The result is negative if any has that. */
type Find = (codes: Int32Array[], bases: number[], known: Int32Array, ids: Int32Array) => number;

const finders = memoized((count) => {
  const each = (line: (index: number) => string): string => joined(Number(count), line, "\n");
  const source = `(codes, bases, known, ids) => {
    ${each((i) => `const codes${i} = codes[${i}], base${i} = bases[${i}];`)}
    let signs = 0;
    for (let row = 0; row < ids.length; row++) {
      let slot = 0;
      ${each((i) => `slot = (Math.imul(slot, base${i}) + codes${i}[row] + 1) | 0;`)}
      const id = (known[slot] - 1) | 0;
      signs |= ids[row] = id ^ (slot & (id >> 31));
    }
    return signs;
  }`;
  return generate<Find>("coded-keys", source);
});
