// Shows which purge tags reach the proxy. `wireshift check` calls it.

import { fetchOrigin } from "../origin/fetch.ts";
import { createFillHeaders } from "../policy/access.ts";
import type { Resource } from "../policy/key.ts";
import { getTags, parseTags } from "../purge/journal.ts";
import { discardBody } from "../runtime/streams.ts";

export async function fetchTags(resource: Resource): Promise<object> {
  const { origin, target, rules } = resource;
  const response = await fetchOrigin(origin, {
    target,
    headers: await createFillHeaders(resource),
    timeout: rules.timeout,
  });
  discardBody(response.body);
  const ignoredTags = origin.loopMark ? parseTags(response.headers.get("cache-tag")) : [];
  const headers = [...response.headers].filter(([name]) => name !== "cache-tag" || !origin.loopMark);
  return { url: target, status: response.status, tags: getTags({ headers }), ignoredTags };
}
