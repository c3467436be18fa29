import { createSchema, createYoga } from "graphql-yoga";

/** A handler for `startOrigin` that is a real GraphQL server. */
export function createGraphqlHandler(typeDefs, resolvers) {
  const yoga = createYoga({ schema: createSchema({ typeDefs, resolvers }), logging: false });
  return async ({ method, url, headers, body }) => {
    const response = await yoga.fetch(`http://localhost${url}`, {
      method,
      headers,
      body: body.length ? body : undefined,
    });
    return { status: response.status, headers: Object.fromEntries(response.headers), body: await response.text() };
  };
}
