// The body of a request, on its way to the origin.

import { Buffer } from "node:buffer";
import { WireshiftError } from "../errors.ts";
import { MAX_READ_BODY_BYTES, MEMORY } from "../limits.ts";
import type { Lease } from "../memory/budget.ts";
import { type OriginRequest, type RequestContent, replaceHeaders } from "../origin/fetch.ts";
import type { ConvertBody } from "../request-body/index.ts";
import type { Chunks } from "../runtime/chunks.ts";
import { createBodyStream, readChunks } from "../runtime/streams.ts";
import { withTimeout } from "../runtime/timeout.ts";
import { isGetOrHead, type RequestContext } from "./context.ts";

type Upload = Pick<OriginRequest, "body" | "uploaded">;

/** The client's describe the body before conversion, which the origin does not receive. */
export const CONVERTED_HEADERS: RequestContent["headers"] = {
  ...{ "content-length": null, "content-md5": null, digest: null, "content-digest": null, "repr-digest": null },
  "content-type": "application/json",
};

/** A body and its JSON together take about this many times the body's size. */
const CONVERSION_FACTOR = 3;

function readRequestChunks({ request, address, state }: RequestContext): AsyncGenerator<Uint8Array> {
  const timeoutSeconds = address.route?.timeout ?? 0;
  const rejectBody = (cause: string): never => {
    throw new WireshiftError("bad-request", `the request's body ${cause}`);
  };
  const wrapRead = <T>(read: Promise<T>): Promise<T> =>
    withTimeout(
      read.catch(() => rejectBody("was cut short")),
      timeoutSeconds * 1000,
      () => rejectBody(`stopped arriving for ${timeoutSeconds} s`),
    );
  return readChunks(request.body as ReadableStream, { wrapRead, useLargeBuffers: () => state.budget.isLowLoad });
}

/** Returns `bytes` if the body is within `MAX_READ_BODY_BYTES`. If any of it was read, `upload` yields all of it. */
export async function bufferUpload(
  context: RequestContext,
  lease: Lease,
): Promise<{ bytes?: Uint8Array; upload?: Chunks }> {
  if (!context.request.body) return { bytes: new Uint8Array() };
  if (Number(context.headers.get("content-length")) > MAX_READ_BODY_BYTES) return {};
  const rest = readRequestChunks(context);
  let head: Uint8Array[] = [];
  for (let length = 0; length <= MAX_READ_BODY_BYTES;) {
    const { done, value } = await rest.next();
    if (done) {
      const bytes = Buffer.concat(head);
      return { bytes, upload: [bytes] };
    }
    length += value.length;
    await lease.reserve(length);
    // A body that is sent a byte at a time would take a hundred times its size as separate chunks.
    if (head.push(value) === 256) head = [Buffer.concat(head)];
  }
  async function* readAll(): AsyncGenerator<Uint8Array> {
    yield* head.splice(0);
    lease.setBytes(0);
    yield* rest;
  }
  return { upload: readAll() };
}

/** The body's chunks. `lease` covers only the bytes that have arrived, and after the last one their conversion too. */
async function* readMeteredChunks(context: RequestContext, lease: Lease): AsyncGenerator<Uint8Array> {
  let receivedBytes = 0;
  for await (const chunk of context.upload ?? readRequestChunks(context)) {
    receivedBytes += chunk.length;
    await lease.reserve(receivedBytes);
    yield chunk;
  }
  if (receivedBytes > MEMORY.smallBodyBytes) await lease.reserve(CONVERSION_FACTOR * receivedBytes);
}

async function convertUpload(context: RequestContext, convert: ConvertBody, headers: Headers): Promise<Upload> {
  const lease = context.state.budget.openLease({ owner: context.scope.startHeartbeat() }, "upload");
  try {
    const json = await convert(readMeteredChunks(context, lease));
    lease.setBytes(json.buffer.byteLength);
    replaceHeaders(headers, CONVERTED_HEADERS);
    // Unlike bytes, a stream is freed as soon as the origin has read it, however long its response takes.
    const { body, sent } = createBodyStream([json], json.length);
    sent.then(() => lease.setBytes(0));
    return { body };
  } catch (error) {
    lease.setBytes(0);
    throw error;
  }
}

/** Converts the body to JSON if the route has `requestBodies`, and then changes `headers` to match. */
export async function prepareUpload(context: RequestContext, headers: Headers): Promise<Upload> {
  const { body } = context.request;
  if (!body || isGetOrHead(context.method)) return {};
  // Some clients name their format on every request, a DELETE without a body too.
  const convert = headers.get("content-length") !== "0" && context.address.route?.requestBodies?.(headers);
  if (convert) return convertUpload(context, convert, headers);
  // The pipe reveals when the upload ends, so that a slow upload does not count towards the origin's timeout.
  const length = headers.get("content-length");
  if (context.upload) {
    const { body: stream, sent } = createBodyStream(context.upload, length ? Number(length) : undefined);
    return { body: stream, uploaded: sent };
  }
  const { readable, writable } = length ? new FixedLengthStream(Number(length)) : new IdentityTransformStream();
  return { body: readable, uploaded: body.pipeTo(writable) };
}
