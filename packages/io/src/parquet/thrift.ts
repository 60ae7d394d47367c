import { deserializeTCompactProtocol } from "hyparquet/src/thrift.js";

// hyparquet's Thrift reader numbers a struct's fields. These are the ones in use, with their names in parquet.thrift.
// Its own footer would round the statistics of decimals, and leave out which order they are in.

type Empty = Record<string, never>;

interface Unit {
  /** isAdjustedToUTC */ field_1: boolean;
  /** unit: MILLIS, MICROS or NANOS */ field_2: { field_1?: Empty; field_2?: Empty };
}

interface Geo {
  /** crs */ field_1?: Uint8Array;
  /** algorithm */ field_2?: number;
}

export interface LogicalType {
  /** STRING */ field_1?: Empty;
  /** MAP */ field_2?: Empty;
  /** LIST */ field_3?: Empty;
  /** ENUM */ field_4?: Empty;
  /** DECIMAL: scale, precision */ field_5?: { field_1: number; field_2: number };
  /** DATE */ field_6?: Empty;
  /** TIME */ field_7?: Unit;
  /** TIMESTAMP */ field_8?: Unit;
  /** INTEGER: bitWidth, isSigned */ field_10?: { field_1: number; field_2: boolean };
  /** UNKNOWN, which is always null */ field_11?: Empty;
  /** JSON */ field_12?: Empty;
  /** BSON */ field_13?: Empty;
  /** UUID */ field_14?: Empty;
  /** FLOAT16 */ field_15?: Empty;
  /** VARIANT */ field_16?: Empty;
  /** GEOMETRY */ field_17?: Geo;
  /** GEOGRAPHY */ field_18?: Geo;
}

export interface SchemaElement {
  /** type */ field_1?: number;
  /** type_length */ field_2?: number;
  /** repetition_type */ field_3?: number;
  /** name */ field_4: Uint8Array;
  /** num_children */ field_5?: number;
  /** converted_type */ field_6?: number;
  /** scale */ field_7?: number;
  /** precision */ field_8?: number;
  /** logicalType */ field_10?: LogicalType;
}

export interface Statistics {
  /** max, in signed order */ field_1?: Uint8Array;
  /** min, in signed order */ field_2?: Uint8Array;
  /** null_count */ field_3?: bigint;
  /** max_value */ field_5?: Uint8Array;
  /** min_value */ field_6?: Uint8Array;
  /** nan_count */ field_9?: bigint;
}

export interface ColumnMetaData {
  /** codec */ field_4: number;
  /** num_values */ field_5: bigint;
  /** total_uncompressed_size */ field_6: bigint;
  /** total_compressed_size */ field_7: bigint;
  /** data_page_offset */ field_9: bigint;
  /** dictionary_page_offset */ field_11?: bigint;
  /** statistics */ field_12?: Statistics;
}

export interface FileMetaData {
  /** schema */ field_2: SchemaElement[];
  /** row_groups */ field_4: {
    /** columns: file_path, meta_data, crypto_metadata */
    field_1: { field_1?: Uint8Array; field_3?: ColumnMetaData; field_8?: Empty }[];
    /** num_rows */ field_3: bigint;
  }[];
  /** key_value_metadata */ field_5?: { field_1: Uint8Array; field_2?: Uint8Array }[];
  /** created_by */ field_6?: Uint8Array;
  /** column_orders: TYPE_ORDER, IEEE_754_TOTAL_ORDER */ field_7?: { field_1?: Empty; field_2?: Empty }[];
}

export interface PageHeader {
  /** uncompressed_page_size */ field_2: number;
  /** compressed_page_size */ field_3: number;
  /** crc */ field_4?: number;
  /** data_page_header: num_values, encoding, and those of the definition and repetition levels */
  field_5?: { field_1: number; field_2: number; field_3: number; field_4: number };
  /** dictionary_page_header: num_values */ field_7?: { field_1: number };
  /** data_page_header_v2: num_values, encoding, the bytes of the definition and repetition levels, is_compressed */
  field_8?: { field_1: number; field_4: number; field_5: number; field_6: number; field_7?: boolean };
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function textOf(bytes: Uint8Array): string {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString();
}

export function readStruct<Struct>(reader: { view: DataView; offset: number }): Struct {
  return deserializeTCompactProtocol(reader) as Struct;
}
