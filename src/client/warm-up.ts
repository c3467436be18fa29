import { MEDIA_TYPE } from "../formats/columns/layout.ts";
import { createSampleBody } from "./columns/sample.ts";

/** The first sample makes the engine compile the reader, and the second optimize its loops. A third gained nothing. */
const MAX_ROW_COUNT = 64;
let rowCount = 8;

/** Decodes up to two samples while `pending` is unresolved. Each sample is decoded once in a page's lifetime. */
export async function warmUpDecoder(
  decode: (sample: Response) => unknown,
  pending: Promise<Response>,
): Promise<Response> {
  let timer = setTimeout(function decodeSample() {
    if (rowCount > MAX_ROW_COUNT) return;
    decode(new Response(createSampleBody(rowCount), { headers: { "content-type": MEDIA_TYPE } }));
    timer = setTimeout(decodeSample, rowCount);
    rowCount *= 8;
  });
  try {
    return await pending;
  } finally {
    clearTimeout(timer);
  }
}
