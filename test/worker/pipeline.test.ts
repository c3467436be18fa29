// workerd has its own Buffer, TextEncoder and zlib, so the formats are run there too. The suites in test/formats verify the bytes.

import { expect, test } from "vitest";
import { formats } from "../../src/formats/registry.ts";
import { createTypedEncoder } from "../formats/typed-suite.ts";
import { createFixture } from "../support/fixture.ts";
import { createRandomSchema } from "../support/random-schema.ts";
import { createPayload, schemas } from "../support/workloads.ts";

test("every format gives the same bytes in workerd as here, for the workloads and for seeded schemas", async () => {
  const cases = [
    ...Object.entries(schemas).map(([name, source]) => ({
      source,
      json: createPayload(name, name === "products" ? 200 : 2000),
    })),
    ...Array.from({ length: 25 }, (_, seed) => createRandomSchema(seed + 1)).map(({ source, document }) => ({
      source,
      json: document().text,
    })),
  ];
  const routes = cases.map(({ source }, index) => ({ path: `/${index}`, schema: source }));
  const { proxy } = await createFixture(routes, ({ url }) => ({ body: cases[url.slice(1)].json }));
  for (const [index, { source, json }] of cases.entries()) {
    for (const format of formats) {
      const { bytes } = await proxy.get(`/${index}`, { accept: format.mediaTypes[0], "accept-encoding": "zstd" });
      expect(bytes.equals(await createTypedEncoder(format, source)(json)), `case ${index} as ${format.name}`).toBe(
        true,
      );
    }
  }
});
