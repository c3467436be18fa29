// The configurable Worker, with a count of its open compressors' native memory, which the inspector does not report.
// GET /_native returns `{ bytes, maxBytes }`, and resets the maximum.

import zlib from "node:zlib";
import { estimateCompressorBytes } from "../../src/compression/codings.ts";
import worker from "../support/configurable-worker.ts";

export { WarmStore } from "../support/configurable-worker.ts";

const { constants } = zlib;
const native = { bytes: 0, maxBytes: 0 };

/** For each factory: the arguments of `estimateCompressorBytes` that its options correspond to. */
const FACTORIES = {
  createGzip: (options) => ["gzip", options],
  createZstdCompress: ({ params, pledgedSrcSize }) => [
    "zstd",
    {
      windowLog: params[constants.ZSTD_c_windowLog] || undefined,
      hashLog: params[constants.ZSTD_c_hashLog] || undefined,
    },
    pledgedSrcSize,
  ],
  createBrotliCompress: ({ params, flush }) => [
    "br",
    {
      level: params[constants.BROTLI_PARAM_QUALITY],
      windowLog: params[constants.BROTLI_PARAM_LGWIN],
      flushesChunks: Boolean(flush),
    },
  ],
};

for (const [name, getArguments] of Object.entries(FACTORIES)) {
  const createCompressor = zlib[name];
  zlib[name] = (options) => {
    const bytes = estimateCompressorBytes(...getArguments(options));
    native.bytes += bytes;
    native.maxBytes = Math.max(native.maxBytes, native.bytes);
    return createCompressor(options).once("close", () => (native.bytes -= bytes));
  };
}

export default {
  ...worker,
  fetch(request, env, context) {
    if (!request.url.endsWith("/_native")) return worker.fetch(request, env, context);
    const response = Response.json(native);
    native.maxBytes = native.bytes;
    return response;
  },
};
