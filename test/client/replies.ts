import { loadSchema } from "../../src/schema/load.ts";
import { compileTranscoders, transcode } from "../../src/variant/transcode.ts";

export const createJsonResponse = (text, headers = {}) =>
  new Response(text, { headers: { "content-type": "application/json; charset=utf-8", ...headers } });

/** Transcodes JSON text as the proxy does. Undefined if the format cannot express the schema. */
export async function transcodeToResponse(format, text, source?) {
  const transcoder = compileTranscoders(source && loadSchema(source), source).available.get(format);
  if (!transcoder) return undefined;
  const body = Buffer.concat(await Array.fromAsync(transcode([Buffer.from(text)], transcoder)));
  return new Response(body, { headers: { "content-type": transcoder.format.mediaTypes[0] } });
}
