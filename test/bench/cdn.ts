// A CDN with no cache entry: it compresses the origin's JSON as it streams, in the coding that the request names.

import { get } from "node:http";
import { pipeline } from "node:stream/promises";
import zlib from "node:zlib";
import { startOrigin } from "../support/http.ts";

const { constants } = zlib;
/** Each flushes after every chunk of the origin, so that no byte waits for later ones. */
const COMPRESSORS = {
  gzip: () => zlib.createGzip({ level: 6, flush: constants.Z_SYNC_FLUSH }),
  br: () =>
    zlib.createBrotliCompress({
      params: { [constants.BROTLI_PARAM_QUALITY]: 4, [constants.BROTLI_PARAM_SIZE_HINT]: 2 ** 22 },
      flush: constants.BROTLI_OPERATION_FLUSH,
    }),
  zstd: () =>
    zlib.createZstdCompress({ params: { [constants.ZSTD_c_compressionLevel]: 3 }, flush: constants.ZSTD_e_flush }),
};
export const CDN_CODINGS = Object.keys(COMPRESSORS);

export const startCdn = (originUrl) =>
  startOrigin(({ url, headers: { "accept-encoding": coding } }, response) => {
    response.writeHead(200, { "content-type": "application/json", "content-encoding": coding });
    get(originUrl + url, (incoming) => pipeline(incoming, COMPRESSORS[coding](), response).catch(() => {}));
  });
