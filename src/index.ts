// The Worker that this repository deploys. Put your own routes here.

import { env } from "cloudflare:workers";
import geo from "../protos/geo_points.proto";
import products from "../protos/products.proto";
import { createDemoOrigin } from "./demo/origin.ts";
import { createProxy, type Env, type RouteOptions } from "./proxy.ts";

// Only `npm start` sets DEV, so a deploy that lacks ORIGIN_URL is an error and never the demo.
const { DEV, ORIGIN_URL, DEMO_MAP } = env as Env & { DEV?: string; DEMO_MAP?: string };
const demo = DEV === "true" && !ORIGIN_URL;

const demoRoutes: RouteOptions[] = [
  {
    path: "/geo_points",
    schema: { proto: geo, message: "geo_points.GeoPointList", publish: true },
    share: "public", // the same data for everyone
    cors: { origin: "*" }, // pages on any host may read it
    ttl: 180,
    warm: ["/geo_points"],
    warmFormats: ["json", "columns", "msgpack", "protobuf", "arrow"],
    deltas: true,
  },
  {
    path: "/products",
    schema: { proto: products, message: "catalog.ProductPage", publish: true },
    share: "public",
    cors: { origin: "*" },
    ttl: 180,
  },
  {
    path: "/vehicles", // what the page at /map follows
    share: "public",
    cors: { origin: "*" },
    ttl: 1,
    staleWhileRevalidate: 0,
    deltas: true,
    views: { map: { drop: ["$[*][0]"], round: { "$[*][2]": 5, "$[*][3]": 5 } } },
  },
];

const { worker, WarmStore } = createProxy({
  origin: demo ? createDemoOrigin(DEMO_MAP) : undefined,
  inspector: DEV === "true",
  routes: [
    ...(demo ? demoRoutes : []),
    { path: "/*" }, // no schema: JSON, columns, MessagePack and CBOR
  ],
});

export default worker;
export { WarmStore };
