// The client's other decoders beside the stock libraries, and what each adds to an app.

import { gzipSync } from "node:zlib";
import { transcodeToResponse } from "../client/replies.ts";
import { getInitialCode } from "../support/browser.ts";
import { createPayload, schemas } from "../support/workloads.ts";
import { timeReads, withChromium } from "./chromium.ts";
import { formatRatio, formatSize, formatSummary, printTable, SEED, summarize, WORKLOAD_NAMES } from "./rig.ts";

const FORMATS = ["msgpack", "cbor", "protobuf", "arrow"];

const PAGE = `
  import { decode as decodeMsgpack } from "@msgpack/msgpack";
  import { tableFromIPC } from "@uwdata/flechette";
  import { decode as decodeCbor } from "cbor-x/decode";
  import protobufjs from "protobufjs";
  import { decode } from "./src/client/index.ts";
  ${FORMATS.map((name) => `import { ${name} } from "./src/client/${name}.ts";`).join("\n")}
  function typeOf({ proto, message }) {
    const root = protobufjs.Root.fromJSON(protobufjs.common.get("google/protobuf/timestamp.proto"));
    return protobufjs.parse(proto, root).root.lookupType(message);
  }
  window.time = async (format, schema, rounds) => {
    const bytes = await (await fetch("/body")).bytes();
    const decoder = { ${FORMATS} }[format](schema);
    const type = typeOf(schema);
    const library = {
      msgpack: (body) => decodeMsgpack(body, { useBigInt64: true }),
      cbor: decodeCbor,
      protobuf: (body) => type.decode(body),
      arrow: (body) => tableFromIPC(body, { useBigInt: true }).toArray(),
    }[format];
    const response = () => new Response(bytes, { headers: { "content-type": decoder.mediaTypes[0] } });
    const ours = async (response) => (await decode(response, decoder)).data.document?.();
    return (${timeReads})([[response, async (response) => library(await response.bytes())], [response, ours]], rounds, 2);
  };`;

export const benchmarkClientDecoders = (long = false) =>
  withChromium(PAGE, async (createPage, responses) => {
    const columns = ["Workload", "Format", "Stock library ms", "`load` ms", "Times as fast"];
    const row = printTable("The other decoders to objects, once warm, in Chromium", columns);
    for (const name of WORKLOAD_NAMES) {
      const json = createPayload(name, long ? undefined : name === "products" ? 300 : 15_000, SEED);
      for (const format of FORMATS) {
        responses["/body"] = { body: await (await transcodeToResponse(format, json, schemas[name])).bytes() };
        const page = await createPage();
        const times = await page.evaluate((all) => time(...all), [format, schemas[name], long ? 21 : 7]);
        await page.close();
        const [library, ours] = times.map(summarize);
        row(name, format, formatSummary(library), formatSummary(ours), formatRatio(library.median, ours.median));
      }
    }
  });

export async function benchmarkClientBundles() {
  const row = printTable("What an app loads at once, minified and gzipped", ["It imports", "Size"]);
  for (const [name, file] of [["load", "index"], ["numbers", "index"], ...FORMATS.map((each) => [each, each])]) {
    const app = `import { load } from "./src/client/index.ts"; import { ${name} as other } from "./src/client/${file}.ts";
      window.used = [load, other];`;
    row(
      name === "load" ? "`load`" : `\`load\` and \`${name}\``,
      formatSize(gzipSync(await getInitialCode(app)).length),
    );
  }
}
