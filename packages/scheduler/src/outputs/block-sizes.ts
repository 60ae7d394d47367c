/** One map task's bytes for each reducer, approximately. Only an empty block reads as zero. */
export interface BlockSizes {
  of(reducer: number): number;
}

const MOST_REDUCERS_FOR_BYTES = 2000;
const BASE = 1.1;
const LOG_BASE = Math.log(BASE);
const DECODED = Array.from({ length: 256 }, (_, code) => (code === 0 ? 0 : Math.ceil(BASE ** (code - 1))));

/** A byte for each block, on a logarithmic scale that is within 10% up to 32 GB. */
class LogarithmicSizes implements BlockSizes {
  private readonly codes: Uint8Array;

  constructor(sizes: Float64Array) {
    this.codes = new Uint8Array(sizes.length);
    for (let reducer = 0; reducer < sizes.length; reducer++) {
      if (sizes[reducer] > 0) this.codes[reducer] = Math.min(255, 1 + Math.ceil(Math.log(sizes[reducer]) / LOG_BASE));
    }
  }

  of(reducer: number): number {
    return DECODED[this.codes[reducer]];
  }
}

/** A block this many times the mean keeps its own size. At most one block in this many can be so large. */
const OUTLIER_FACTOR = 100;

/** A bit for each block, and one size for all that are neither empty nor outliers. */
class AveragedSizes implements BlockSizes {
  private readonly filled: Uint8Array;
  private readonly outliers = new Map<number, number>();
  private readonly average: number;

  constructor(sizes: Float64Array) {
    this.filled = new Uint8Array(Math.ceil(sizes.length / 8));
    let total = 0;
    for (let reducer = 0; reducer < sizes.length; reducer++) total += sizes[reducer];
    const limit = (OUTLIER_FACTOR * total) / sizes.length;
    let ordinaryBytes = 0;
    let ordinaryBlocks = 0;
    for (let reducer = 0; reducer < sizes.length; reducer++) {
      const size = sizes[reducer];
      if (size === 0) continue;
      this.filled[reducer >> 3] |= 1 << (reducer & 7);
      if (size > limit) this.outliers.set(reducer, size);
      else {
        ordinaryBytes += size;
        ordinaryBlocks++;
      }
    }
    this.average = Math.ceil(ordinaryBytes / Math.max(1, ordinaryBlocks));
  }

  of(reducer: number): number {
    return this.filled[reducer >> 3] & (1 << (reducer & 7)) ? (this.outliers.get(reducer) ?? this.average) : 0;
  }
}

export function compressSizes(sizes: Float64Array): BlockSizes {
  return sizes.length <= MOST_REDUCERS_FOR_BYTES ? new LogarithmicSizes(sizes) : new AveragedSizes(sizes);
}
