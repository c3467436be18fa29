import type { Env } from "../env.ts";
import { getErrorMessage } from "../errors.ts";

const API = "https://api.cloudflare.com/client/v4";
const TIMEOUT_MS = 10_000;

interface ApiResponse {
  success?: boolean;
  errors?: { message: string }[];
}

/** Purges `tag` in every data centre through Cloudflare's API. Returns the result as text, and never throws. */
export async function purgeZoneTag({ PURGE_ZONE_ID, PURGE_API_TOKEN }: Env, tag: string): Promise<string> {
  if (!PURGE_ZONE_ID || !PURGE_API_TOKEN)
    return "not reached: bind WARM_STORE, or set PURGE_ZONE_ID and PURGE_API_TOKEN";
  try {
    const response = await fetch(`${API}/zones/${encodeURIComponent(PURGE_ZONE_ID)}/purge_cache`, {
      method: "POST",
      headers: { authorization: `Bearer ${PURGE_API_TOKEN.trim()}`, "content-type": "application/json" },
      body: JSON.stringify({ tags: [tag] }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const result = await response.json<ApiResponse>().catch((): ApiResponse => ({}));
    if (response.ok && result.success) return "purged";
    return `failed: Cloudflare answered ${[response.status, ...(result.errors ?? []).map(({ message }) => message)].join(", ")}`;
  } catch (error) {
    return `failed: ${getErrorMessage(error)}`;
  }
}
