import type { VerbatimFormat } from "./format.ts";

export const json: VerbatimFormat = { kind: "verbatim", name: "json", mediaTypes: ["application/json"] };
