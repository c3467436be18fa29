import { expect, test } from "vitest";
import { createFixture } from "../support/fixture.ts";
import { ADMIN_TOKEN } from "../support/worker.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createInspectorFixture } from "./inspector-page.ts";

const MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>';
const WARM_URL = "/geo?key=hush";
const SECRET = {
  proto: 'syntax = "proto3"; message Unlisted { repeated int32 hidden_field = 1; }',
  message: "Unlisted",
};
const LONG = `${"a long sentence ".repeat(30)}${"x".repeat(200)} the end`;

const routes = [
  {
    path: "/geo",
    schema: { ...schemas.geo, publish: true },
    share: "public",
    ttl: 180,
    warm: ["/geo", WARM_URL],
    deltas: true,
  },
  { path: "/private/:id", schema: SECRET, views: { short: { drop: ["$.hidden_field"] } } },
  { path: "/any/*" },
];

const DOCUMENTS = {
  "/private/drifted": { [MARKUP]: 1 },
  "/any/markup": [{ [MARKUP]: MARKUP }],
  "/any/user": { id: 1, name: "A", roles: ["admin", "editor"] },
  "/any/feature": { type: "Feature", bbox: [-121, 35, -119, 37], geometry: { type: "Point", coordinates: [-120, 36] } },
  "/any/quakes": { data: { count: 2, features: [1, 2].map((x) => ({ geometry: { coordinates: [x, 36, 8] } })) } },
  "/any/long": { title: LONG, items: [{ text: LONG }] },
};

function handleRequest({ url, headers }) {
  if (url.startsWith("/geo")) return { body: createPayload("geo", 2000) };
  if (url === "/private/1") return headers.authorization === "Bearer mine" ? { body: [1, 2] } : { status: 401 };
  return url in DOCUMENTS
    ? { body: DOCUMENTS[url] }
    : { status: 400, headers: { "content-type": "text/html" }, body: MARKUP };
}

const fixture = createInspectorFixture(routes, handleRequest);

test("is off by default", async () => {
  const { proxy, origin } = await createFixture(routes, handleRequest);
  for (const path of ["", "/", "/routes", "/route?path=/geo"])
    expect((await proxy.get(`/_wireshift${path}`)).status).toBe(404);
  expect((await proxy.get("/_wireshift/cdn-size", {}, { method: "POST", body: "1" })).status).toBe(404);
  expect(origin.requests).toEqual([]);
});

test("benchmarks every format with the real bytes on the wire, never a delta, and requests no other host", async () => {
  const { proxy } = fixture;
  const { page, errors, getText, measureUrl, getRow, getWireBytes } = await fixture.inspect();
  expect(page.url()).toBe(`${proxy.url}/_wireshift/`);
  await proxy.admin("POST", "/warm?url=/geo");
  // A returning visitor, whose browser has a dictionary.
  await page.evaluate(() => fetch("/geo").then((response) => response.text()));
  const requests = [];
  page.on("request", (request) => requests.push(request));
  expect(await measureUrl("/geo")).toContain("11 of 11");

  for (const [name, accept] of Object.entries({ JSON: "application/json", Protobuf: "application/protobuf" })) {
    const { raw } = await proxy.get("/geo", { accept, "accept-encoding": "gzip, br, zstd" });
    expect(await getWireBytes(name)).toBe(raw.length);
  }
  for (const name of ["JSON", "load", "MessagePack", "CBOR", "Columns", "Protobuf", "Arrow"])
    expect(await getRow(name).locator("td").last().innerText()).toMatch(/\d ms/);
  expect(await getRow("Avro").innerText()).toContain("no decoder here");
  expect(requests.length).toBeGreaterThanOrEqual(33);
  for (const request of [...requests]) {
    expect(new URL(request.url()).origin).toBe(proxy.url);
    expect((await request.allHeaders())["available-dictionary"]).toBeUndefined();
  }

  expect(await page.locator("#preview td").first().innerText()).toBe(JSON.parse(createPayload("geo", 1))[0][0]);
  expect(await getText("#map-note")).toBe("2,000 points");
  const bluePixels = await page.locator("canvas").evaluate((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((blue, index) => index % 4 === 2 && blue > data[index - 2] + 100).length;
  });
  expect(bluePixels).toBeGreaterThan(1000);
  expect(errors).toEqual([]);
});

test("works by keyboard alone, and fits a phone in dark mode", async () => {
  const { page, getText } = await fixture.inspect({ viewport: { width: 360, height: 700 }, colorScheme: "dark" });
  async function tabTo(name) {
    for (let count = 0; count < 20; count++) {
      await page.keyboard.press("Tab");
      if (await name.evaluate((node) => node === document.activeElement)) return;
    }
    throw new Error(`Tab never reaches ${name}`);
  }
  await tabTo(page.getByRole("button", { name: "/geo" }));
  await page.keyboard.press("Enter");
  await page.getByText("Finished").waitFor();
  await tabTo(page.getByLabel("Fast 4G"));
  await page.keyboard.press("ArrowLeft");
  expect(await getText("#conclusion")).toContain("slow 4G");
  await tabTo(page.getByLabel("Format of the snippet"));
  await page.keyboard.press("End");
  expect(await getText("#snippet")).toContain("Accept: application/x-capnp");
  await tabTo(page.getByLabel("Admin token"));
  await page.keyboard.type(`${ADMIN_TOKEN}\n`);
  const warm = page.getByRole("button", { name: "Warm /geo", exact: true });
  await tabTo(warm);
  await page.keyboard.press("Space");
  await page.getByText("Warmed /geo.").waitFor();
  expect(await warm.evaluate((node) => node === document.activeElement)).toBe(true);

  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  expect(await page.evaluate(() => getComputedStyle(document.body).backgroundColor)).toBe("rgb(12, 16, 23)");
});

test("on a phone, a tap shows all of a long value", async () => {
  const { page, measureUrl } = await fixture.inspect({ viewport: { width: 360, height: 700 }, hasTouch: true });
  await measureUrl("/any/long");
  for (const table of [".members", ".records"]) {
    const expanded = page.locator(table).getByText("the end");
    expect(await expanded.isVisible()).toBe(false);
    await page.locator(`${table} summary`).tap();
    expect(await expanded.innerText()).toBe(LONG);
    const { x, width } = await expanded.boundingBox();
    expect([x >= 0, x + width <= 360]).toEqual([true, true]);
    expect(await expanded.evaluate((node) => node.scrollWidth <= node.clientWidth)).toBe(true);
  }
});

test("shows an object whole, with its list of records under it, and maps GeoJSON", async () => {
  const { page, getText, measureUrl } = await fixture.inspect();
  const getCells = () => page.locator(".members :is(th, td)").allInnerTexts();
  await measureUrl("/any/user");
  expect(await getCells()).toEqual(["$.id", "1", "$.name", "A", "$.roles", '["admin","editor"]']);
  expect([await page.locator(".records").count(), await page.locator("#map").isVisible()]).toEqual([0, false]);
  await measureUrl("/any/feature");
  expect((await getCells()).slice(0, 5)).toEqual(["$.type", "Feature", "$.bbox", "[-121,35,-119,37]", "$.geometry"]);
  expect(await getText("#map-note")).toBe("1 point");
  await measureUrl("/any/quakes");
  expect(await getCells()).toEqual(["$.data.count", "2"]);
  expect([await getText(".records caption"), await getText("#map-note")]).toEqual([
    "$.data.features: 2 records",
    "2 points",
  ]);
});

test("the origin's text stays text in the preview, the fields, a fallback's reason and an error", async () => {
  const { page, measureUrl, getRow } = await fixture.inspect();
  async function expectInert(locator, text) {
    expect(await locator.textContent()).toContain(text);
    expect(await page.locator("main img, main script").count()).toBe(0);
    expect(await page.evaluate(() => window.ran)).toBeUndefined();
  }
  await measureUrl("/any/markup");
  await expectInert(page.locator("#preview th"), MARKUP);
  await expectInert(page.locator("#preview td"), MARKUP);
  await expectInert(page.locator("#costs"), "<img src=x");
  await measureUrl("/private/drifted");
  await expectInert(getRow("Protobuf"), 'Sent as JSON instead. $["<img src=x');
  await measureUrl("/any/problem");
  await expectInert(page.locator("#progress"), MARKUP);
  await expect(page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>"))).rejects.toThrow(
    "TrustedHTML",
  );
});

test("sends the typed Authorization header, and exposes no secret", async () => {
  const { page, measureUrl, getRow } = await fixture.inspect();
  expect(await measureUrl("/private/1")).toContain("401");
  await page.getByLabel("Authorization header").fill("Bearer …");
  expect(await measureUrl("/private/1")).toContain("a character that a header cannot hold");
  await page.getByLabel("Authorization header").fill(" Authorization: Bearer mine");
  expect(await measureUrl("/private/1")).toContain("11 of 11");
  expect(await getRow("Protobuf").innerText()).toContain("the schema is not published");
  expect(await page.content()).not.toContain("Bearer mine");
  expect(await page.evaluate(() => [localStorage.length, sessionStorage.length, document.cookie])).toEqual([0, 0, ""]);
  const listing = await fixture.proxy.get("/_wireshift/routes");
  expect(listing.json[1]).toMatchObject({ path: "/private/:id", views: ["short"] });
  expect(listing.bytes.toString()).not.toMatch(/Unlisted|hidden_field|hush/);
});

test("with the admin token it shows status, warms and purges, and it says when the token is wrong", async () => {
  const { page, getText } = await fixture.inspect();
  const entry = page.locator("#warm-urls li", { hasText: WARM_URL });
  const isHealthy = async () => (await fixture.proxy.status()).find(({ url }) => url === WARM_URL).healthy;
  async function signIn(token) {
    await page.getByLabel("Admin token").fill(token);
    await page.getByRole("button", { name: "Show status" }).click();
  }
  await signIn(ADMIN_TOKEN);
  await entry.getByText("not warmed").waitFor();
  await entry.getByRole("button", { name: "Warm" }).click();
  await entry.getByText("healthy", { exact: true }).waitFor();
  expect(await isHealthy()).toBe(true);
  await entry.getByRole("button", { name: "Purge" }).click();
  await entry.getByText("not warmed").waitFor();
  expect((await fixture.proxy.status()).find(({ url }) => url === WARM_URL).variants).toEqual({});
  expect(await getText("#admin-status")).toMatch(
    /^Purged \/geo\?key=hush\..*other data centres: purged, within \d+ s\.$/,
  );
  expect(await getText("main")).not.toContain("Warmed");

  await signIn("wrong");
  await page.getByText("Wrong token").waitFor();
  expect(await entry.count()).toBe(0);
  await page.reload();
  expect(await page.getByLabel("Admin token").inputValue()).toBe("");
});
