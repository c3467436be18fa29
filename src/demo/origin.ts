// A mock API, which `npm start` puts behind the proxy.

import { createRandom, generateJson, workloads } from "./workloads.ts";

/** Each point moves once in this many steps, so one in 200 moves at every step. */
const CYCLE_STEPS = 200;
const VEHICLES = 20_000;
const VEHICLE_STEP_MS = 2000;

function* generateGeoPoints(step: number): Generator<string> {
  const createRecord = workloads.geo.maker(createRandom(1));
  const maker = () => (index: number) => {
    const [id, status, longitude, latitude] = createRecord(index) as [string, number, number, number];
    const moves = Math.floor((step + index * 7) / CYCLE_STEPS);
    return [id, (status + moves) % 2, longitude + (moves % 16) / 1000, latitude];
  };
  yield* generateJson({ ...workloads.geo, maker });
}

/** Each vehicle circles its start position at its own speed, and moves at a random step of the cycle. */
function* generateVehicles(step: number): Generator<string> {
  const rng = createRandom(2);
  const createRecord = workloads.geo.maker(rng);
  const maker = () => (index: number) => {
    const [id, status, longitude, latitude] = createRecord(index) as [string, number, number, number];
    const angle = Math.floor(step / CYCLE_STEPS + rng.unit()) * rng.unit();
    return [id, status, longitude + Math.cos(angle) / 2, latitude + Math.sin(angle) / 2];
  };
  yield* generateJson({ ...workloads.geo, maker }, VEHICLES);
}

function createJsonResponse(chunks: Iterator<string>, etag: string, request: Request): Response {
  if (request.headers.get("if-none-match") === etag) return new Response(null, { status: 304, headers: { etag } });
  const utf8 = new TextEncoder();
  const body = new ReadableStream({
    pull(controller) {
      const next = chunks.next();
      if (next.done) controller.close();
      else controller.enqueue(utf8.encode(next.value));
    },
  });
  return new Response(body, { headers: { "content-type": "application/json", etag } });
}

/** `mapPage` is the live map, which `npm start` builds. */
export const createDemoOrigin =
  (mapPage: string | undefined) =>
  (request: Request): Response => {
    const { pathname } = new URL(request.url);
    const [minute, step] = [60_000, VEHICLE_STEP_MS].map((ms) => Math.floor(Date.now() / ms));
    if (pathname === "/geo_points") return createJsonResponse(generateGeoPoints(minute), `"geo-${minute}"`, request);
    if (pathname === "/vehicles") return createJsonResponse(generateVehicles(step), `"vehicles-${step}"`, request);
    if (pathname === "/products") return createJsonResponse(generateJson(workloads.products), '"products"', request);
    if (pathname === "/map" && mapPage) return new Response(mapPage, { headers: { "content-type": "text/html" } });
    const index = { demo: ["/geo_points", "/products", "/vehicles"], map: "/map", inspector: "/_wireshift/" };
    return Response.json(index, { status: pathname === "/" ? 200 : 404 });
  };
