import { columns, decode } from "../../src/client/index.ts";
import { applyPatch } from "../../src/client/patches/patch.ts";
import { buildPatch } from "../../src/patch/index.ts";

/** JSON text that keeps -0, bigints and the order of keys, so two values are the same if their texts are. */
export const stringifyExact = (value) =>
  JSON.stringify(value, (_, item) => {
    if (item === undefined || typeof item === "symbol") throw new Error(`${String(item)} is no JSON value`);
    return typeof item === "bigint" ? JSON.rawJSON(String(item)) : Object.is(item, -0) ? JSON.rawJSON("-0") : item;
  });

const createSource = (json) =>
  async function* () {
    yield Buffer.from(json);
  };

export const createPatch = (base, next, { baseVersion = "one", nextVersion = "two", batchBytes = undefined } = {}) =>
  buildPatch({ base: createSource(base), next: createSource(next), baseVersion, nextVersion }, batchBytes);

export const decodePatch = async (patch) =>
  (await decode(new Response(patch, { headers: { "content-type": columns().mediaTypes[0] } }))).data;

export const applyEncodedPatch = async (data, patch, version = "one", nextVersion = "two") =>
  applyPatch(await decodePatch(patch), data, version, nextVersion);
