import type { Decoder } from "./decoder.ts";
import { decodeArrow } from "./from-arrow.ts";
import type { SchemaOptions } from "./schema.ts";
import type { Table } from "./table.ts";
import type { Message } from "./values.ts";

export type { SchemaOptions } from "./schema.ts";
export type { Column, Table } from "./table.ts";

/** Gives the main list as columns. Arrow describes itself: only a JSON fallback needs the schema. */
export function arrow<Row = Message, Document = Message>(schema: SchemaOptions = {}): Decoder<Table<Row, Document>> {
  // It includes the .proto parser, which is larger than all the rest, so it downloads in parallel with the request.
  const jsonTable = import("./json-table.ts");
  jsonTable.catch(() => {});
  const decoder: Decoder<Table<unknown>> = {
    name: "arrow",
    mediaTypes: ["application/vnd.apache.arrow.stream"],
    createBytesDecoder: async () => decodeArrow,
    createJsonConverter: async (context) => (await jsonTable).createTableConverter(schema, context),
  };
  return decoder as unknown as Decoder<Table<Row, Document>>;
}
