// A response counts only if it holds the origin's values.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { unpack } from "msgpackr";
import { formats } from "../../src/formats/registry.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { reflectRootType } from "../formats/decoders/protobuf.ts";
import { schemas } from "../support/workloads.ts";

const computeDigest = (bytes) => createHash("sha256").update(bytes).digest("hex");
const toCamelCase = (name) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** Walks protobufjs's decoded message beside the JSON. */
function compareMessage(type, message, json) {
  if (type.name === "Timestamp")
    return assert.equal(Number(message.seconds) * 1000 + message.nanos / 1e6, Date.parse(json));
  const isBareList = type.fieldsArray.length === 1;
  for (const [index, field] of type.fieldsArray.entries()) {
    const expected = Array.isArray(json)
      ? isBareList
        ? json
        : json[index]
      : (json[field.name] ?? json[toCamelCase(field.name)]);
    const actual = message[field.name];
    const compareValue = (value, expectedValue) => {
      if (field.resolvedType?.fields) compareMessage(field.resolvedType, value, expectedValue);
      else
        assert.equal(
          field.resolvedType ? field.resolvedType.valuesById[value] : field.long ? Number(value.toString()) : value,
          expectedValue,
        );
    };
    if (expected === undefined) assert(!Object.hasOwn(message, field.name));
    else if (field.map) assert.deepEqual({ ...actual }, expected);
    else if (!field.repeated) compareValue(actual, expected);
    else {
      assert.equal(actual.length, expected.length);
      for (const [position, item] of actual.entries()) compareValue(item, expected[position]);
    }
  }
}

/** The digest of what the pipeline makes in this process, which the format tests check against reference decoders. */
export async function computePipelineDigest(source, format, chunks) {
  const wanted = formats.filter(({ name }) => name === format);
  const hash = createHash("sha256");
  for await (const chunk of transcode(chunks, compileTranscoders(loadSchema(source), {}, wanted).available.get(format)))
    hash.update(chunk);
  return hash.digest("hex");
}

/** Returns a check for responses. Each distinct body is decoded once. */
export function createVerifier(name, format, json, source = schemas[name]) {
  const verifiedDigests = new Set();
  return async ({ bytes }) => {
    const digest = computeDigest(bytes);
    if (verifiedDigests.has(digest)) return;
    if (format === "protobuf")
      compareMessage(reflectRootType(source), reflectRootType(source).decode(bytes), JSON.parse(json));
    else if (format === "msgpack")
      assert(
        JSON.stringify(unpack(bytes), (_, value) => (typeof value === "bigint" ? Number(value) : value)) ===
          JSON.stringify(JSON.parse(json)),
      );
    else assert.equal(digest, await computePipelineDigest(source, format, [json]));
    verifiedDigests.add(digest);
  };
}
