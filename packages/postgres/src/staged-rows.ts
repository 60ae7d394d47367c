import { hasFields } from "@hibana/io/fields";
import { preview } from "@hibana/records";
import { cached } from "@hibana/runtime";
import { PermanentError } from "@hibana/task";
import { type Encode, encodeNullable, encoderOf } from "./encode.ts";
import { Output } from "./output.ts";
import { type Column, type Type, valueTypeOf } from "./types.ts";

export interface TargetColumn extends Column {
  /** Its type as the table declares it. */
  readonly declared: string;
  /** Whether a record that lacks the field differs from one in which it is null. */
  readonly tellsAbsence: boolean;
  readonly isGenerated: boolean;
  /** Whether no row can be inserted without it. */
  readonly isNeeded: boolean;
  /** Why it may not be null, if it may not. */
  readonly required?: string | undefined;
}

export interface Target {
  readonly label: string;
  readonly columns: readonly TargetColumn[];
}

/** The first column of a staged row: which attempt wrote it, and which of that attempt's shapes it has. */
export function partOf(writer: number, shape: number): bigint {
  return (BigInt(writer) << 32n) + BigInt(shape);
}

/** Text is not taken for a number or a boolean, nor these for text, though they may look as if they fit. */
function advice(type: Type, value: unknown): string {
  const wanted = valueTypeOf(type, {});
  const isMixed = (wanted === "string") !== (typeof value === "string") && typeof value !== "object";
  const mayTakeBoth = type.kind === "numeric" || wanted === "date";
  return isMixed && !mayTakeBoth && wanted !== "object" ? `. It takes a ${wanted}, but this is a ${typeof value}` : "";
}

/** Encodes records as rows of a staging table, which has the part and then every column of the target. */
export class StagedRows {
  readonly out: Output = new Output();
  /** For each shape, the indexes of the columns that its records give. */
  readonly shapes: number[][] = [];
  count = 0;
  private readonly target: Target;
  private readonly writer: number;
  private readonly encoders: readonly Encode[];
  private readonly indexes: ReadonlyMap<string, number>;
  private readonly shapeIds = new Map<string, number>();
  private readonly cells: unknown[];
  // Most records have the fields of the one before.
  private readonly lastNames: string[] = [];
  private readonly lastIndexes: number[] = [];
  private lastGiven: readonly boolean[] = [];
  private lastShape = -1;

  constructor(target: Target, writer: number) {
    this.target = target;
    this.writer = writer;
    this.encoders = target.columns.map(({ type }) => encoderOf(type));
    this.indexes = new Map(target.columns.map(({ name }, index) => [name, index]));
    this.cells = target.columns.map(() => undefined);
  }

  add(record: unknown): void {
    const { out, cells, encoders } = this;
    const { columns } = this.target;
    this.fillCells(record);
    const shape = this.shapeOfCells();
    const at = out.reserve(14);
    out.view.setInt16(at, cells.length + 1);
    out.view.setInt32(at + 2, 8);
    out.view.setInt32(at + 6, this.writer);
    out.view.setInt32(at + 10, shape);
    for (let index = 0; index < cells.length; index++) {
      const value = cells[index];
      cells[index] = undefined;
      const { required } = columns[index];
      if (required !== undefined && (value === null || value === undefined)) {
        this.refuse(index, `${required}, but is ${value} in ${preview(record)}`);
      }
      if (!encodeNullable(out, encoders[index], value)) {
        const { declared, type } = columns[index];
        this.refuse(index, `is of type ${declared}, which cannot hold ${preview(value)} exactly${advice(type, value)}`);
      }
    }
    this.count++;
  }

  private refuse(index: number, problem: string): never {
    throw new PermanentError(`The column "${this.target.columns[index].name}" of ${this.target.label} ${problem}.`);
  }

  private fillCells(record: unknown): void {
    const { label, columns } = this.target;
    if (!hasFields(record)) {
      throw new PermanentError(
        `A row of ${label} must be an object of its columns, but a record is ${preview(record)}.`,
      );
    }
    const { cells, lastNames, lastIndexes } = this;
    let position = 0;
    for (const name in record) {
      if (lastNames[position] !== name) {
        lastNames[position] = name;
        lastIndexes[position] = this.indexes.get(name) ?? -1;
      }
      const index = lastIndexes[position++];
      if (index >= 0) cells[index] = record[name];
      else if (record[name] !== undefined) {
        const names = columns.map((column) => column.name).join(", ");
        throw new PermanentError(`A record has the field "${name}", but ${label} has no such column. It has ${names}.`);
      }
    }
  }

  private shapeOfCells(): number {
    const { cells, lastGiven } = this;
    let index = 0;
    while (index < cells.length && lastGiven[index] === (cells[index] !== undefined)) index++;
    return index === cells.length && this.lastShape >= 0 ? this.lastShape : this.changeShape();
  }

  private changeShape(): number {
    this.lastGiven = this.cells.map((value) => value !== undefined);
    const given = this.target.columns.flatMap(({ tellsAbsence }, index) =>
      this.lastGiven[index] || !tellsAbsence ? index : [],
    );
    this.lastShape = cached(this.shapeIds, given.join(), () => this.shapes.push(given) - 1);
    return this.lastShape;
  }
}
