import { expect, test } from "vitest";
import { bundleForBrowser } from "../support/browser.ts";
import { createFixture } from "../support/fixture.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { createHtmlResponse, useChromium } from "./page.ts";

const openPage = useChromium();

// The page runs this itself, because code that a test evaluates is exempt from the page's policy.
const APP = `
  import { json, load } from "./src/client/index.ts";
  ${["arrow", "cbor", "msgpack", "protobuf"].map((name) => `import { ${name} } from "./src/client/${name}.ts";`).join("\n")}
  async function all(path) {
    const results = {};
    for (const decoder of [json(), msgpack(), cbor(), protobuf(), arrow()]) {
      const { data, format, fallback } = await load(path, decoder);
      results[decoder.name] = { format, fallback, data: data.document?.() ?? data };
    }
    return results;
  }
  window.results = Promise.all([all("/ledger/good"), all("/ledger/drifted")]);`;

test("the client works under a policy without unsafe-eval, with the same data from a fallback", async () => {
  const { code } = await bundleForBrowser(APP);
  const good = createPayload("transactions", 50).toString().replace("5000000000", "9007199254740993");
  const responses = {
    "/": createHtmlResponse('<script type="module" src="/app.js"></script>', {
      "content-security-policy": "script-src 'self'",
    }),
    "/app.js": { headers: { "content-type": "text/javascript" }, body: code },
    "/ledger/good": { body: good },
    "/ledger/drifted": { body: good.replace('"amount"', '"fee":1,"amount"') },
  };
  const routes = [{ path: "/ledger/*", schema: { ...schemas.transactions, publish: true } }];
  const { proxy } = await createFixture(routes, ({ url }) => responses[url]);
  const { page, errors } = await openPage(proxy.url);
  const [matching, drifted] = await page.evaluate(() => window.results);

  const [first, ...rest] = JSON.parse(good);
  const plain = [{ ...first, id: 9007199254740993n }, ...rest];
  const typed = plain.map((row) => ({ ...row, id: BigInt(row.id), timestamp: row.timestamp.replace(".000", "") }));
  for (const format of ["json", "msgpack", "cbor"]) expect(matching[format]).toEqual({ format, data: plain });
  for (const format of ["protobuf", "arrow"]) {
    expect(matching[format]).toEqual({ format, data: { transactions: typed } });
    expect(drifted[format]).toEqual({
      format: "json",
      fallback: expect.stringContaining("$[0].fee"),
      data: { transactions: typed.with(0, { ...typed[0], fee: 1 }) },
    });
  }
  expect(errors).toEqual([]);
});
