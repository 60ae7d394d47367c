import { Column, Kind, NO_DATA } from "./column.ts";
import { take } from "./take.ts";

/** The code of a row that is `null`. */
export const NULL_CODE = -1;

/**
 * Row `i` is row `codes[i]` of a dictionary, as a file stores values that repeat or may be null. Generated loops read
 * through the codes, and `take` keeps a shared dictionary as it is. To anything else it is an ordinary column, made on first use.
 */
export class CodedColumn implements Column {
  readonly length: number;
  /** It is not coded itself, though its children may be. */
  readonly dictionary: Column;
  readonly codes: Int32Array;
  /** Whether a code may be `NULL_CODE`. */
  readonly isNullable: boolean;
  /** Whether the dictionary is never changed or recycled. If not, it lasts only as long as its batch. */
  readonly isShared: boolean;
  #expanded: Column | undefined;

  constructor(dictionary: Column, codes: Int32Array, isNullable = false, isShared = true) {
    this.length = codes.length;
    this.dictionary = dictionary;
    this.codes = codes;
    this.isNullable = isNullable;
    this.isShared = isShared;
  }

  get expanded(): Column {
    this.#expanded ??= expand(this);
    return this.#expanded;
  }

  get kind(): Kind {
    return (this.isNullable || this.dictionary.kind === Kind.union ? this.expanded : this.dictionary).kind;
  }

  get data(): Column["data"] {
    return this.expanded.data;
  }

  get indexes(): Int32Array {
    return this.expanded.indexes;
  }

  get children(): Column[] {
    return this.expanded.children;
  }

  get label(): string {
    return this.expanded.label;
  }

  get fields(): string {
    return this.expanded.fields;
  }

  withRows(length: number, data: Column["data"], children: Column[]): Column {
    return this.expanded.withRows(length, data, children);
  }
}

// To extend the class would give each instance fields that hide the getters.
Object.setPrototypeOf(CodedColumn.prototype, Column.prototype);

function expand({ dictionary, codes, length, isNullable }: CodedColumn): Column {
  if (!isNullable || !codes.includes(NULL_CODE)) return take(dictionary, codes);
  const present = new Int32Array(length);
  let count = 0;
  for (let row = 0; row < length; row++) if (codes[row] !== NULL_CODE) present[count++] = codes[row];
  const nulls = new Column(Kind.null, length - count, NO_DATA);
  if (count === 0) return nulls;
  const values = take(dictionary, present.subarray(0, count));
  const places = values.kind === Kind.union ? values.indexes : undefined;
  const children = [...(places ? values.children : [values])];
  const earlierNulls = children.findIndex(({ kind }) => kind === Kind.null);
  const nullTag = earlierNulls < 0 ? children.length : earlierNulls;
  const firstNull = children[nullTag]?.length ?? 0;
  nulls.length += firstNull;
  children[nullTag] = nulls;
  const indexes = new Int32Array(length * 2);
  for (let row = 0, next = 0; row < length; row++) {
    if (codes[row] === NULL_CODE) {
      indexes[row * 2] = nullTag;
      indexes[row * 2 + 1] = firstNull + row - next;
      continue;
    }
    indexes[row * 2] = places ? places[next * 2] : 0;
    indexes[row * 2 + 1] = places ? places[next * 2 + 1] : next;
    next++;
  }
  return new Column(Kind.union, length, indexes, children);
}
