// The least that a Worker can do on a hit.

export default {
  async fetch(request) {
    if (request.method !== "PUT")
      return (await caches.default.match(request.url)) ?? new Response(null, { status: 404 });
    await caches.default.put(
      request.url,
      new Response(await request.arrayBuffer(), { headers: { "cache-control": "max-age=3600" } }),
    );
    return new Response(null, { status: 204 });
  },
};

/** wrangler.toml names this class. */
export class WarmStore {}
