import { arrow } from "./arrow/index.ts";
import { avro } from "./avro/index.ts";
import { bebop } from "./bebop/index.ts";
import { capnp } from "./capnp/index.ts";
import { cbor } from "./cbor.ts";
import { columns } from "./columns/index.ts";
import { flatbuffers } from "./flatbuffers/index.ts";
import type { Format } from "./format.ts";
import { json } from "./json.ts";
import { msgpack } from "./msgpack.ts";
import { parquet } from "./parquet/index.ts";
import { protobuf } from "./protobuf/index.ts";

const registry = { json, msgpack, cbor, columns, protobuf, avro, arrow, parquet, bebop, flatbuffers, capnp };

export type FormatName = keyof typeof registry;

export const formats: readonly Format[] = Object.values(registry);
