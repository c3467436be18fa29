// From the negotiated format to the variant that the cache is asked for, with its content coding and alternatives.

import type { VariantRequest } from "../policy/key.ts";
import type { RepresentationSet } from "../variant/variant.ts";
import type { RequestContext } from "./context.ts";
import { chooseCoding, type FormatChoice } from "./negotiate.ts";

export function createVariantRequest(
  { codings, address, method }: RequestContext,
  { offer, transcoder, acceptsJson, orJson, canRecover, isDropIn }: FormatChoice & { offer: RepresentationSet },
): VariantRequest {
  const coding = transcoder.format.isPrecompressed ? "identity" : chooseCoding(codings, address.encoding);
  const orBrotli = coding === "zstd" && address.encoding !== "zstd" && codings.isBrotliPreferred;
  // Recovery repeats the request, which is safe only for a GET.
  return {
    variant: { offer, transcoder, coding },
    acceptsJson,
    orJson,
    orBrotli,
    isDropIn: isDropIn && !offer.view,
    canRecover: canRecover && method === "GET",
  };
}
