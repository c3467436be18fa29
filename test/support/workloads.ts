import { readFileSync } from "node:fs";
import { generateJson, workloads } from "../../src/demo/workloads.ts";

const source = (file, message) => ({
  proto: readFileSync(new URL(`../../protos/${file}.proto`, import.meta.url), "utf8"),
  message,
});

/** The `schema` option of each workload. */
export const schemas = {
  geo: source("geo_points", "geo_points.GeoPointList"),
  transactions: source("transactions", "ledger.TransactionList"),
  products: source("products", "catalog.ProductPage"),
  trips: source("trips", "bikes.TripList"),
};

/** A workload's JSON as bytes. */
export const createPayload = (name, records?, seed?) =>
  Buffer.concat([...generateJson(workloads[name], records, seed)].map((text) => Buffer.from(text)));
