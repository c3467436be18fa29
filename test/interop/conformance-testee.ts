// The program under test for protobuf's conformance runner, on stdin and stdout. Its argument is the .proto directory.

import { globSync, readFileSync, readSync, writeSync } from "node:fs";
import { join } from "node:path";
import protobufjs from "protobufjs";
import { WireshiftError } from "../../src/errors.ts";
import { protobuf } from "../../src/formats/protobuf/index.ts";
import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";

const include = process.argv[2];
const [PROTOBUF, IGNORE_UNKNOWN] = [1, 3];
const protocol = protobufjs.parse(readFileSync(join(include, "conformance/conformance.proto"), "utf8")).root;
const [Request, Response] = ["Request", "Response"].map((name) => protocol.lookupType(`Conformance${name}`));
const protos = globSync(join(include, "google/protobuf/*.proto")).map((path) => readFileSync(path, "utf8"));
const transcoders = new Map();

/** With `nulls: "default"`, which is ProtoJSON's own rule. */
function getTranscoder(message, unknownFields) {
  const key = `${message} ${unknownFields}`;
  if (!transcoders.has(key)) {
    const proto = protos.find((text) => text.includes(`package ${message.replace(/\.\w+$/, "")};`));
    const rules = { nulls: "default", unknownFields };
    transcoders.set(
      key,
      compileTranscoders(loadSchema({ proto, message }), rules, [protobuf]).available.get("protobuf"),
    );
  }
  return transcoders.get(key);
}

async function handleRequest({ payload, jsonPayload, messageType, testCategory, requestedOutputFormat }) {
  if (messageType === "conformance.FailureSet") return { protobufPayload: new Uint8Array() };
  if (payload !== "jsonPayload") return { skipped: "only JSON is read" };
  const transcoder = getTranscoder(messageType, testCategory === IGNORE_UNKNOWN ? "drop" : "mismatch");
  try {
    const bytes = Buffer.concat(await Array.fromAsync(transcode([Buffer.from(jsonPayload)], transcoder)));
    // The cases that must fail to parse request JSON output, so skipping those would hide one that was accepted.
    return requestedOutputFormat === PROTOBUF ? { protobufPayload: bytes } : { serializeError: "JSON is not written" };
  } catch (error) {
    return error instanceof WireshiftError ? { parseError: error.message } : { runtimeError: error.stack };
  }
}

function readStdin(length) {
  const bytes = Buffer.alloc(length);
  for (let offset = 0, count = 0; offset < length; offset += count) {
    count = readSync(0, bytes, offset, length - offset);
    if (count === 0) process.exit(0);
  }
  return bytes;
}

for (;;) {
  const response = Response.encode(
    await handleRequest(Request.decode(readStdin(readStdin(4).readUInt32LE()))),
  ).finish();
  writeSync(1, Buffer.concat([Buffer.from(Uint32Array.of(response.length).buffer), response]));
}
