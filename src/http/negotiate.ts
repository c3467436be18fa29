// Chooses a format and a content coding (RFC 9110, section 12.5).

import Negotiator from "negotiator";
import { type Coding, codings } from "../compression/codings.ts";
import { WireshiftError } from "../errors.ts";
import { type Format, negotiatesBySize } from "../formats/format.ts";
import { formats } from "../formats/registry.ts";
import { PATCH_MEDIA_TYPE, PATCH_VERSION, VERSION_ID } from "../patch/layout.ts";
import { memoize } from "../runtime/memo.ts";
import type { Transcoder, Transcoders } from "../variant/transcode.ts";

export interface FormatChoice {
  transcoder: Transcoder;
  /** As the client spelled it. */
  mediaType: string;
  acceptsJson: boolean;
  /** The client lists JSON with the same weight, and gets whichever is smaller. */
  orJson: boolean;
  /** The client sent `stream=1` with the format: it repeats the request if the body is truncated. */
  canRecover: boolean;
  /** See `VariantRequest`. */
  isDropIn: boolean;
  /** JSON types that mean something to the origin, such as an API version. */
  vendorAccept?: string;
  /** The version that the client has, if it accepts a patch. */
  base?: string;
}

interface Preferences {
  /** The supported media types that the client accepts, in order of preference. */
  ranked: string[];
  /** A media type with the same weight as JSON, whose format is negotiated by size. */
  tiedWithJson?: string;
  /** A media type with `stream=1`, whose format shows truncation. */
  streamableType?: string;
  isDropIn: boolean;
  /** Why a media type in `Accept` was rejected. */
  rejection?: string;
  vendorAccept?: string;
  base?: string;
}

export interface AcceptedCodings {
  /** In order of preference. */
  ranked: string[];
  /** Whether no coding has a higher weight than brotli. */
  isBrotliPreferred: boolean;
  /** False if they are Cloudflare's and not the client's. Cloudflare must then be free to encode the response again. */
  exact: boolean;
}

const JSON_TYPE = "application/json";
const VENDOR_JSON =
  /^(?!application\/problem\+json)[^;]+\+json\s*(;|$)|^application\/json\s*(;.*)?;\s*(?!charset\s*=|q\s*=)[^\s;]/i;

const findFormat = (mediaType: string): Format | undefined =>
  formats.find(({ mediaTypes }) => mediaTypes.includes(mediaType));
const getParameter = (range: string, name: string): string | undefined =>
  new RegExp(`;\\s*${name}\\s*=\\s*"?([^\\s";]*)`, "i").exec(range)?.[1];

function parseAccept(accept: string): Preferences {
  let rejection: string | undefined;
  let base: string | undefined;
  let streamableType: string | undefined;
  const vendor: string[] = [];
  const ranges = (accept.match(/(?:[^,"]|"[^"]*")+/g) ?? []).flatMap((text) => {
    const range = text.trim();
    const q = getParameter(range, "q") ?? "1";
    const isVendor = VENDOR_JSON.test(range) && Number(q) !== 0;
    if (isVendor) vendor.push(range);
    const type = isVendor ? JSON_TYPE : range.split(";")[0].trim().toLowerCase();
    const version = Number(getParameter(range, "v") ?? 1);
    if (type === PATCH_MEDIA_TYPE) {
      if (version === PATCH_VERSION && Number(q) > 0) base = VERSION_ID.exec(getParameter(range, "base") ?? "")?.[0];
      return [];
    }
    const format = findFormat(type);
    if (format && negotiatesBySize(format) && getParameter(range, "stream") === "1") streamableType = type;
    if (format?.version === undefined || version === format.version) return { type, q, format };
    rejection = `${format.name} is made only in version ${format.version}`;
    return [];
  });
  // negotiator matches parameters strictly, so it gets none. A wildcard selects JSON alone.
  const bareRanges = ranges.map(({ type, q }) => `${type};q=${q}`).join(",");
  const namedTypes = ranges.filter(({ type, format }) => format && type !== JSON_TYPE).map(({ type }) => type);
  const negotiator = new Negotiator({ headers: { accept: bareRanges || (rejection ? "" : "*/*") } });
  const ranked = negotiator.mediaTypes([...new Set(namedTypes), JSON_TYPE]);
  // `createFetch` appends columns, without a version, to the ranges that its caller sent.
  const isDropIn = /,application\/vnd\.wireshift\.columns(;stream=1)?$/.test(accept);
  const jsonWeight = Number(ranges.find(({ type }) => type === JSON_TYPE || (isDropIn && type === "*/*"))?.q);
  const tiedWithJson = ranges.find(
    ({ format, q }) => format && negotiatesBySize(format) && jsonWeight > 0 && Number(q) === jsonWeight,
  )?.type;
  if (tiedWithJson && ranked.indexOf(JSON_TYPE) < ranked.indexOf(tiedWithJson))
    ranked.splice(ranked.indexOf(JSON_TYPE), 0, tiedWithJson);
  return {
    ranked,
    tiedWithJson,
    streamableType,
    isDropIn,
    rejection,
    base,
    vendorAccept: vendor.join(", ") || undefined,
  };
}

function rankCodings(header: string): Omit<AcceptedCodings, "exact"> {
  const negotiator = new Negotiator({ headers: { "accept-encoding": header } });
  // negotiator's type declarations lack `preferred`, which breaks ties.
  const sortCodings = (preferred: readonly string[]): string[] =>
    (negotiator.encodings as (available: string[], options: object) => string[])([...codings], { preferred });
  return { ranked: sortCodings(codings), isBrotliPreferred: sortCodings(["br", ...codings])[0] === "br" };
}

/** Memoizes header parsing. */
export class Negotiation {
  readonly #parseAccept = memoize(parseAccept);
  readonly #rankCodings = memoize(rankCodings);

  /** Undefined if the client accepts only types that the proxy does not produce, such as images or an event stream. */
  chooseFormat(offer: Transcoders, accept: string | null, override: string | undefined): FormatChoice | undefined {
    const { ranked, tiedWithJson, streamableType, isDropIn, vendorAccept, base, ...preferences } = this.#parseAccept(
      accept ?? "",
    );
    let rejection: string | undefined;
    for (const mediaType of (override && formats.find(({ name }) => name === override)?.mediaTypes) || ranked) {
      const { name } = findFormat(mediaType) as Format;
      const transcoder = offer.available.get(name);
      const orJson = !override && mediaType === tiedWithJson;
      const acceptsJson = ranked.includes(JSON_TYPE);
      const canRecover = mediaType === streamableType;
      if (transcoder) return { transcoder, mediaType, acceptsJson, orJson, canRecover, isDropIn, vendorAccept, base };
      rejection ??= `${name} is not available here: ${offer.unavailable.get(name)}`;
    }
    rejection ??= preferences.rejection;
    if (!rejection) return undefined;
    const types = [...offer.available.values()].map(({ format }) => `${format.name} (${format.mediaTypes[0]})`);
    throw new WireshiftError("not-acceptable", `${rejection}. This route can make: ${types.join(", ")}`);
  }

  /** Cloudflare rewrites the header, and usually keeps the client's in `cf`. */
  getAcceptedCodings({ cf }: Request, headers: Headers): AcceptedCodings {
    const clientHeader = (cf as IncomingRequestCfProperties | undefined)?.clientAcceptEncoding;
    return {
      ...this.#rankCodings(clientHeader ?? headers.get("accept-encoding") ?? ""),
      exact: !cf || typeof clientHeader === "string",
    };
  }
}

/** Falls back to identity if the client refuses every supported coding, as RFC 9110 allows. */
export function chooseCoding({ ranked }: AcceptedCodings, override: string | undefined): Coding {
  return (override && override !== "auto" ? override : (ranked[0] ?? "identity")) as Coding;
}
