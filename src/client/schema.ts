// Resolves a typed decoder's schema, from the caller's options or the response's `Link`.

import type { Rules, Schema } from "../schema/model.ts";
import { parsePublishedRules } from "../schema/published.ts";
import { readSchema, type SchemaSource } from "../schema/read.ts";
import type { ResponseContext } from "./decoder.ts";
import { createReplyError, ReplyError } from "./failure.ts";

export type Model = Pick<Schema, "root" | "mainList" | "rules">;

/** A route's `schema` option. Without `proto` and `message`, the published schema is fetched. */
export type SchemaOptions = SchemaSource | (Rules & { proto?: undefined });

/** The origin's own links come first, and may also have `rel="describedby"`. */
const LINK = /<([^>]*\/_wireshift\/schemas\/[^>]*\.proto\b[^>]*)>\s*;\s*rel="?describedby\b/;

/** The URL has the schema's fingerprint in it, so an entry never goes stale. */
const publishedModels = new Map<string, Model>();
const providedModels = new WeakMap<SchemaOptions, Model>();

const parseModel = (source: SchemaSource): Model => readSchema({ ...parsePublishedRules(source.proto), ...source });

async function fetchPublishedModel({ response, fetch }: ResponseContext): Promise<Model> {
  const link = LINK.exec(response.headers.get("link") ?? "")?.[1];
  const message = response.headers.get("wireshift-schema")?.split(";")[0];
  if (!link || !message) {
    const reason = response.headers.get("wireshift-fallback");
    const advice = "give the decoder `proto` and `message`, or set `publish: true` on the route's schema";
    const problem = `the response links to no schema: ${advice}${reason ? `. It came as JSON because of ${reason}` : ""}`;
    throw new ReplyError(response, "config", problem);
  }
  const url = response.url ? new URL(link, response.url).href : link;
  const cached = publishedModels.get(url);
  if (cached) return cached;
  const schemaResponse = await fetch(url);
  if (!schemaResponse.ok) {
    const { code, message: cause } = await createReplyError(schemaResponse);
    throw new ReplyError(schemaResponse, code, `the schema ${url} could not be fetched: ${cause}`);
  }
  const model = parseModel({ proto: await schemaResponse.text(), message });
  publishedModels.set(url, model);
  return model;
}

export async function resolveModel(options: SchemaOptions, context: ResponseContext): Promise<Model> {
  if (options.proto === undefined) {
    const model = await fetchPublishedModel(context);
    const { nulls = model.rules.nulls, unknownFields = model.rules.unknownFields } = options;
    return { ...model, rules: { nulls, unknownFields } };
  }
  const model = providedModels.get(options) ?? parseModel(options);
  providedModels.set(options, model);
  return model;
}
