import { decode } from "cbor2";
import { expect, test } from "vitest";
import { cbor } from "../../src/formats/cbor.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";
import { splitIntoChunks } from "../support/random-json.ts";
import { createPayload } from "../support/workloads.ts";
import { createPlainEncoder, defineCountedSuite, definePlainSuite } from "./plain-suite.ts";

const encode = createPlainEncoder(cbor);

/** cbor2 gives the integer -2^53 as a number, though it is one past the safe ones. */
const widenIntegers = (value) =>
  value === -(2 ** 53) ? BigInt(value) : Array.isArray(value) ? value.map(widenIntegers) : value;

definePlainSuite(cbor, (bytes) => widenIntegers(decode(bytes)));
defineCountedSuite(cbor, 0xfb);

test.each([
  ["4294967295", "1affffffff"],
  ["4294967296", "1b0000000100000000"],
  ["-4294967296", "3affffffff"],
  ["-4294967297", "3b0000000100000000"],
  ["1099511627776", "1b0000010000000000"],
  ["9007199254740993", "1b0020000000000001"],
  ["-9007199254740992", "3b001fffffffffffff"],
  ["18446744073709551615", "1bffffffffffffffff"],
  ["-9223372036854775808", "3b7fffffffffffffff"],
  ["0.1", "fb3fb999999999999a"],
  ["1e21", "fb444b1ae4d6e2ef50"],
  ["-0.0", "fb8000000000000000"],
  ["-0", "fb8000000000000000"],
  ["[2.0,2,2.5]", "83fb400000000000000002fb4004000000000000"],
  ['[5000000000,{"a":-0.0,"b":5000000000},0]', "831b000000012a05f200a26161fb800000000000000061621b000000012a05f20000"],
  ['{"b":[],"a":{}}', "a26162806161a0"],
  ['{"__proto__":7}', "a1695f5f70726f746f5f5f07"],
  ['{"__proto__":5000000000}', "a1695f5f70726f746f5f5f1b000000012a05f200"],
  ['\uFEFF"\uFEFF"', "63efbbbf"],
])("writes %s as %s", async (json, hex) => {
  expect((await encode(json)).toString("hex")).toBe(hex);
});

test.each(["constructor", "toJSON", "hasOwnProperty", "length", "buffer"])(
  "encodes %s like any other key",
  async (key) => {
    const value = [null, "Array", 2, {}, [], { name: "Map" }].map((member) => ({ [key]: member, other: 1 }));
    expect(JSON.stringify(decode(await encode(JSON.stringify(value))))).toBe(JSON.stringify(value));
  },
);

test("writes long strings as values and as keys", async () => {
  const long = "é😀a".repeat(100_000);
  const value = [1, { a: long, [long]: [2 ** 40] }, long];
  expect(decode(await encode(JSON.stringify(value)))).toEqual(value);
});

test("writes a definite length for an array under 4 MiB, and streams a longer one with an indefinite length", async () => {
  expect((await encode(createPayload("geo", 60_000)))[0]).toBe(0x99);
  const chunks = splitIntoChunks(createPayload("geo", 150_000), 65_536).values();
  const output = transcode(
    { [Symbol.iterator]: () => chunks },
    compileTranscoders(undefined, {}, [cbor]).available.get("cbor"),
  );
  expect((await output.next()).value[0]).toBe(0x9f);
  expect([...chunks].length).toBeGreaterThan(50);
});

test("gives the same bytes past 4 MiB at any batch size", async () => {
  const json = createPayload("products", 1500);
  const bytes = await encode(json, 1000);
  expect(bytes.equals(await encode(json))).toBe(true);
  expect(JSON.stringify(decode(bytes)) === json.toString()).toBe(true);
});
