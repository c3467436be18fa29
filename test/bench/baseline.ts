// The published recipe, as a careful engineer would write it: parse the whole body, encode it with the stock library,
// gzip it with CompressionStream, and keep it in the Cache API. It validates nothing.

import { encode } from "@msgpack/msgpack";
import protobuf from "protobufjs";
import geo from "../../protos/geo_points.proto";
import products from "../../protos/products.proto";
import transactions from "../../protos/transactions.proto";
import trips from "../../protos/trips.proto";

function setUpTypes(namespace) {
  for (const nested of namespace.nestedArray ?? []) {
    nested.setup?.();
    nested.ctor;
    setUpTypes(nested);
  }
}

/** Workers allow protobufjs to generate its code only during start-up. */
function compileMessage(source, message, options?) {
  const root = protobuf.Root.fromJSON(protobuf.common.get("google/protobuf/timestamp.proto"));
  protobuf.parse(source, root, options);
  setUpTypes(root.resolveAll());
  return root.lookupType(message);
}

const GeoPointList = compileMessage(geo, "GeoPointList");
const TransactionList = compileMessage(transactions, "TransactionList", { keepCase: true });
const ProductPage = compileMessage(products, "ProductPage");
const TripList = compileMessage(trips, "TripList");

function withTimestamp(transaction) {
  const ms = Date.parse(transaction.timestamp);
  transaction.timestamp = { seconds: Math.floor(ms / 1000), nanos: (ms % 1000) * 1e6 };
  return transaction;
}

// `fromObject` is used only where it is needed, for enum names.
const toProtobuf = {
  geo: (rows) =>
    GeoPointList.encode({
      points: rows.map(([uuid, status, longitude, latitude]) => ({ uuid, status, longitude, latitude })),
    }),
  transactions: (rows) => TransactionList.encode({ transactions: rows.map(withTimestamp) }),
  products: (page) => ProductPage.encode(page),
  trips: (list) => TripList.encode(TripList.fromObject(list)),
};

export default {
  async fetch(request, env, context) {
    const url = new URL(request.url);
    const type = request.headers.get("accept");
    const key = `${url.origin}/${type}${url.pathname}${url.search}`;
    const headers = { "content-type": type, "content-encoding": "gzip", "cache-control": "max-age=180" };
    const hit = await caches.default.match(key);
    if (hit) return new Response(hit.body, { headers, encodeBody: "manual" });

    const data = await (await fetch(env.ORIGIN_URL + url.pathname + url.search)).json();
    const bytes = type === "application/msgpack" ? encode(data) : toProtobuf[url.pathname.split("/")[1]](data).finish();
    const gzipped = await new Response(
      new Response(bytes).body.pipeThrough(new CompressionStream("gzip")),
    ).arrayBuffer();
    context.waitUntil(caches.default.put(key, new Response(gzipped, { headers: { "cache-control": "max-age=180" } })));
    return new Response(gzipped, { headers, encodeBody: "manual" });
  },
};

/** wrangler.toml names this class. */
export class WarmStore {}
