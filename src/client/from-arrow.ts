// Reads the layout that docs/layouts.md describes under "Rebuilding the document".

import { type Field, type StructType, Type, tableFromIPC } from "@uwdata/flechette";
import { type Column, getColumnIndex, type Table } from "./table.ts";
import { decodeBase64, durationText, type Message, timestampText } from "./values.ts";

type Convert = (value: never) => unknown;

const EXACT_OPTIONS = { useBigInt: true, useBigIntTimestamp: true };
const DIGITS = Array.from("0123456789abcdef", (digit) => digit.charCodeAt(0));
const uuidCodes = Array.from({ length: 36 }, () => "-".charCodeAt(0));

function formatUuid(bytes: Uint8Array): string {
  for (let index = 0, offset = 0; index < 16; index++) {
    if (offset === 8 || offset === 13 || offset === 18 || offset === 23) offset++;
    uuidCodes[offset++] = DIGITS[bytes[index] >> 4];
    uuidCodes[offset++] = DIGITS[bytes[index] & 15];
  }
  return String.fromCharCode(...uuidCodes);
}

function formatMicros(micros: bigint): string {
  const rest = ((micros % 1_000_000n) + 1_000_000n) % 1_000_000n;
  return timestampText(Number((micros - rest) / 1_000_000n), Number(rest) * 1000);
}

const formatNanos = (nanos: bigint): string =>
  durationText(Number(nanos / 1_000_000_000n), Number(nanos % 1_000_000_000n));

const convertValue = (convert: Convert | undefined, value: unknown): unknown =>
  convert && value !== null ? convert(value as never) : value;

/** `Array.from` goes through an iterator, which is several times slower. */
function convertAll(values: ArrayLike<unknown>, convert: Convert | undefined): unknown[] {
  const array = new Array(values.length);
  for (let index = 0; index < array.length; index++) array[index] = convertValue(convert, values[index]);
  return array;
}

/** Converts a struct's members in place. */
function createStructConverter(fields: Field[]): (struct: Message) => Message {
  const members = fields
    .map((field) => ({ name: field.name, convert: createConverter(field) }))
    .filter(({ convert }) => convert);
  return (struct) => {
    for (const { name, convert } of members) struct[name] = convertValue(convert, struct[name]);
    return struct;
  };
}

/** Undefined if flechette's value needs no conversion. */
function createConverter({ type, metadata }: Field): Convert | undefined {
  if (metadata?.get("ARROW:extension:name") === "arrow.json") return (text: string) => JSON.parse(text);
  switch (type.typeId) {
    case Type.FixedSizeBinary:
      return formatUuid;
    case Type.Timestamp:
      return formatMicros;
    case Type.Duration:
      return formatNanos;
    case Type.Struct:
      return createStructConverter(type.children);
    case Type.List: {
      const convert = createConverter(type.children[0]);
      return (items: unknown[]) => convertAll(items, convert);
    }
    case Type.Map: {
      const convert = createConverter((type.children[0].type as StructType).children[1]);
      return (entries: [string, unknown][]) =>
        Object.fromEntries(entries.map(([key, value]) => [key, convertValue(convert, value)]));
    }
    default:
      return undefined;
  }
}

export function decodeArrow(bytes: Uint8Array): Table<unknown> {
  const table = tableFromIPC(bytes, EXACT_OPTIONS);
  const { fields, metadata } = table.schema;
  const names = fields.map(({ name }) => name);
  if (names.length === 0) throw new Error("expected a schema with at least 1 column, found 0");

  function column(name: string): Column {
    const index = getColumnIndex(names, name);
    const convert = createConverter(fields[index]);
    const values = table.getChildAt(index).toArray() as Column;
    return convert ? convertAll(values, convert) : values;
  }

  function rows(): unknown[] {
    const valueColumn = metadata?.get("wireshift:value");
    return valueColumn
      ? Array.from(column(valueColumn) as unknown[])
      : table.toArray().map(createStructConverter(fields));
  }

  function document(): Message {
    // Without a schema a key may contain a dot, so the path is given as JSON too.
    const steps: string[] = JSON.parse(metadata?.get("wireshift:path") ?? "[]");
    const path = steps.length > 0 ? steps : metadata?.get("wireshift:list")?.split(".");
    if (!path) return rows()[0] as Message;
    const envelope = table.batchMetadata?.at(-1)?.get("wireshift:envelope");
    const root = envelope ? decodeArrow(decodeBase64(envelope)).document() : {};
    const parent = path.slice(0, -1).reduce<Message | undefined>((message, name) => message?.[name] as Message, root);
    const entries = metadata?.has("wireshift:map") && (rows() as Message[]).map(({ key, value }) => [key, value]);
    if (parent) parent[path[path.length - 1]] = entries ? Object.fromEntries(entries) : rows();
    return root;
  }

  return { length: table.numRows, names, column, rows, document };
}
