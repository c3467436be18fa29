// The formats depend on library internals that semantic versioning does not cover.

import { readFileSync } from "node:fs";
import * as flechette from "@uwdata/flechette";
import { Tap } from "avsc/lib/utils.js";
import { BebopView } from "bebop";
import { Message, ObjectSize, utils } from "capnp-es";
import { Builder } from "flatbuffers";
import protobuf from "protobufjs";
import { expect, test } from "vitest";

const readManifest = (directory) =>
  JSON.parse(readFileSync(new URL(`../../${directory}/package.json`, import.meta.url), "utf8"));

/** Before changing a version here, review the library's changes against the listed module. */
test.each([
  ["protobufjs", "8.8.1", "formats/protobuf/row-writer.ts, schema/read.ts and schema/parse.ts"],
  ["@msgpack/msgpack", "3.1.6", "formats/msgpack.ts"],
  ["cbor-x", "1.6.12", "formats/cbor.ts"],
  ["avsc", "5.7.9", "formats/avro/tap.ts"],
  ["bebop", "3.2.3", "formats/bebop/index.ts"],
  ["capnp-es", "0.0.17", "formats/capnp/segment.ts"],
  ["flatbuffers", "25.9.23", "formats/flatbuffers/encoder.ts"],
  ["@uwdata/flechette", "2.8.1", "formats/arrow/builders.ts"],
  ["hyparquet-writer", "0.17.0", "formats/parquet/chunk.ts and formats/parquet/index.ts"],
])("%s is pinned to %s, for %s", (name, version) => {
  expect(readManifest(".").dependencies[name]).toBe(version);
  expect(readManifest(`node_modules/${name}`).version).toBe(version);
});

test("protobufjs's Writer grows through `alloc`, then resets its view, and moves content for a two-byte length", () => {
  class Unpooled extends protobuf.Writer {
    static alloc = (size) => new Uint8Array(size);
  }
  const writer = Object.assign(new Unpooled(), { view: "stale" });
  writer._reserve(1000);
  expect([writer.buf.byteOffset, writer.buf.buffer.byteLength, writer.view]).toEqual([0, 1000, null]);
  writer.buf.fill(7, 1, 201);
  writer._delim(0, 200);
  expect([...writer.finish()]).toEqual([200, 1, ...Array(200).fill(7)]);
});

test("protobufjs's parser resolves an enum's features, and defers extensions of unknown types", () => {
  const { root } = protobuf.parse('syntax = "proto2"; enum E { A = 1; } extend Absent { optional bool b = 1; }');
  expect(root.deferred.splice(0)).toHaveLength(1);
  expect(root.resolveAll().lookupEnum("E")._features.enum_type).toBe("CLOSED");
});

test("avsc's Tap advances `pos` past the end of its buffer, and packs a long from its bytes", () => {
  const full = new Tap(Buffer.alloc(0));
  for (const [method, value] of Object.entries({ String: "é", Bytes: Buffer.of(1), Double: 1, Float: 1, Long: 64 }))
    full[`write${method}`](value);
  expect(full.pos).toBe(3 + 2 + 8 + 4 + 2);
  const tap = new Tap(Buffer.alloc(10));
  tap.packLongBytes(Buffer.from(BigInt64Array.of(-(2n ** 63n)).buffer));
  expect(tap.buf.toString("hex")).toBe("ffffffffffffffffff01");
});

test("BebopView writes into the buffer passed to `startReading`, until `startWriting` is called", () => {
  const [view, buffer] = [BebopView.getInstance(), new Uint8Array(8)];
  view.startReading(buffer);
  view.length = 0;
  view.writeUint16(7);
  expect(view.toArray().buffer).toBe(buffer.buffer);
  view.startWriting();
  view.writeUint16(9);
  expect([...buffer]).toEqual([7, 0, 0, 0, 0, 0, 0, 0]);
});

test("capnp-es writes a pointer given only a segment and an offset, into a buffer that we replace", () => {
  const segment = new Message(new ArrayBuffer(8), false, true).getSegment(0);
  const larger = new Uint8Array(16);
  segment.replaceBuffer(larger.buffer);
  utils.setStructPointer(1, new ObjectSize(16, 3), { segment, byteOffset: 8 });
  expect([...larger.subarray(8)]).toEqual([4, 0, 0, 0, 2, 0, 3, 0]);
});

test("the FlatBuffers Builder fills its buffer from the end, and discards its vtables when cleared", () => {
  const builder = new Builder();
  const buildTable = () => {
    builder.clear();
    builder.startObject(1);
    builder.addFieldInt32(0, 7, 0);
    builder.endObject();
    return [...builder.dataBuffer().bytes().subarray(-builder.offset())];
  };
  const bytes = [6, 0, 8, 0, 4, 0, 6, 0, 0, 0, 7, 0, 0, 0];
  expect([buildTable(), buildTable()]).toEqual([bytes, bytes]);
});

test("flechette writes a bare Batch with the validity that we assign, into a buffer of its own", () => {
  const type = flechette.int32();
  const batch = new flechette.Batch({ type, length: 2, nullCount: 0, values: Uint8Array.of(7, 0, 0, 0, 9, 0, 0, 0) });
  Object.assign(batch, { nullCount: 1, validity: Uint8Array.of(1) });
  const table = new flechette.Table({ fields: [flechette.field("v", type)] }, [new flechette.Column([batch])]);
  const bytes = flechette.tableToIPC(table, {});
  expect(bytes.buffer.byteLength).toBe(bytes.length);
  expect(flechette.tableFromIPC(bytes).toArray()).toEqual([{ v: 7 }, { v: null }]);
});
