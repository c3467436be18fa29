// Uses node:http because `fetch` decompresses the body, and `check` needs the bytes on the wire.

import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { PassThrough, type Transform } from "node:stream";
import { findDecompressor } from "../compression/codings.ts";
import { WireshiftError } from "../errors.ts";
import { createUsageError } from "./errors.ts";

export type HeaderMap = Record<string, string>;

/** `body` is still compressed. */
type RawResponse = { status: number; headers: Headers; body: IncomingMessage };

export interface RequestSettings {
  /** Names are in lower case. */
  header?: HeaderMap;
  /** Socket idle timeout, in seconds. */
  timeout: number;
}

export const isUrl = (input: string): boolean => /^https?:\/\//i.test(input);

export function parseUrl(input: string): URL {
  const url = isUrl(input) && URL.parse(input);
  if (!url) throw createUsageError("expected a URL that starts with http:// or https://");
  return url;
}

/** Omits the credentials and the query, which may contain tokens. */
export const redactUrl = (url: URL): string => url.origin + url.pathname;

/** Like the proxy, it does not follow redirects, which could send `--header` values to another host. */
export function sendRequest(url: URL, settings: RequestSettings, defaultHeaders: HeaderMap): Promise<RawResponse> {
  const headers = { "user-agent": "wireshift", ...defaultHeaders, ...settings.header };
  return new Promise((resolve, reject) => {
    let response: IncomingMessage | undefined;
    const outgoing = (url.protocol === "https:" ? https : http).get(
      url.href,
      { headers, agent: false, timeout: settings.timeout * 1000 },
      (incoming) => {
        response = incoming;
        resolve({ status: incoming.statusCode ?? 0, headers: getHeaders(incoming), body: incoming });
      },
    );
    outgoing.on("timeout", () => {
      const error = new WireshiftError("timeout", `no data for ${settings.timeout} s (see --timeout)`);
      (response ?? outgoing).destroy(error);
    });
    // When a host has several addresses, the error has a code but no message.
    outgoing.on("error", (error: NodeJS.ErrnoException) =>
      reject(error.message ? error : new WireshiftError("origin", `cannot connect: ${error.code}`)),
    );
  });
}

function getHeaders({ headersDistinct }: IncomingMessage): Headers {
  const entries = Object.entries(headersDistinct);
  return new Headers(entries.flatMap(([name, values = []]) => values.map((value) => [name, value])));
}

export function createDecompressor(coding: string | null): Transform {
  if (!coding || /^identity$/i.test(coding)) return new PassThrough();
  const create = findDecompressor(coding);
  if (!create) throw new WireshiftError("origin", `the response has the unknown Content-Encoding ${coding}`);
  return create();
}
