// Calls to a Durable Object: a JSON message in, and out a JSON result in a header with an optional body.
// RPC would replace this, but in workerd it takes about half as much CPU time again to stream a body of megabytes.

import type { Env } from "../env.ts";
import { WireshiftError } from "../errors.ts";
import { toHeaderJson } from "./text.ts";
import { sleep, withTimeout } from "./timeout.ts";

const RESULT_HEADER = "wireshift-answer";
const RETRY_DELAYS_MS = [50, 250];

export const createResultResponse = (result: object, body: BodyInit | null = null): Response =>
  new Response(body, { headers: { [RESULT_HEADER]: toHeaderJson(result) } });

/** Every message is idempotent. */
async function sendMessage({ WARM_STORE, WARM_STORE_LOCATION }: Env, name: string, message: object): Promise<Response> {
  if (!WARM_STORE) throw new WireshiftError("config", "no Durable Object is bound as WARM_STORE");
  for (let attempt = 0; ; attempt++) {
    try {
      // A stub that has failed may stay broken, so each attempt creates one. The runtime's retries would multiply ours.
      const stub = WARM_STORE.getByName(name, { locationHint: WARM_STORE_LOCATION, retry: { maxRetries: 0 } });
      return await stub.fetch("https://warm-store.invalid/", { method: "POST", body: JSON.stringify(message) });
    } catch (error) {
      // Retrying an overloaded object would only add to its load.
      const { retryable, overloaded } = error as { retryable?: boolean; overloaded?: boolean };
      if (!retryable || overloaded || attempt === RETRY_DELAYS_MS.length) throw error;
      await sleep(RETRY_DELAYS_MS[attempt] * (1 + Math.random()));
    }
  }
}

/** Throws if the object is not bound, fails, or sends no headers within `timeoutMs`. */
export async function callDurableObject<T>(
  env: Env,
  name: string,
  message: object,
  timeoutMs: number,
): Promise<{ result: T; response: Response }> {
  const response = await withTimeout(sendMessage(env, name, message), timeoutMs, () => {
    throw new Error(`the WarmStore did not respond within ${timeoutMs} ms`);
  });
  const result = response.headers.get(RESULT_HEADER);
  if (!result) throw new Error(`the WarmStore failed: ${await response.text()}`);
  return { result: JSON.parse(result), response };
}
