// `wireshift/client`. Each other binary format is a separate entry point, so an app bundles only those that it imports.

export { WireshiftError } from "../errors.ts";
export type { JsonValue } from "../json/value.ts";
export type { Progress } from "./body.ts";
export { columns } from "./columns/index.ts";
export { numbers } from "./columns/typed-arrays.ts";
export { decode, type Loaded } from "./decode.ts";
export type { Decoder } from "./decoder.ts";
export { ReplyError } from "./failure.ts";
export { createFetch, type FetchOptions } from "./fetch/index.ts";
export { json } from "./json.ts";
export { type LoadOptions, load, type PatchOptions } from "./load.ts";
export { type WatchOptions, watch } from "./watch.ts";
