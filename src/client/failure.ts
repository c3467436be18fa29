import { ERROR_HEADER, type ErrorCode, type Mismatch, WireshiftError } from "../errors.ts";

export const getMediaType = (response: Response): string =>
  (response.headers.get("content-type") ?? "").split(";")[0].trim().toLowerCase();

/** A response that gave no data. `code` is the proxy's own for its errors, and "origin" for the origin's. */
export class ReplyError extends WireshiftError {
  /** After an error status its body is still unread. */
  declare readonly response: Response;

  constructor(response: Response, code: ErrorCode, message: string, mismatch?: Mismatch) {
    super(code, message, mismatch);
    this.response = response;
  }
}

type Problem = Partial<Mismatch & { title: string; detail: string; code: ErrorCode }>;

/** Creates the error for a response that is not 2xx. */
export async function createReplyError(response: Response): Promise<ReplyError> {
  // The origin may use the same media type and member names (RFC 9457), so only the header marks the proxy's own.
  const problem = (
    response.headers.has(ERROR_HEADER)
      ? await response
          .clone()
          .json()
          .catch(() => ({}))
      : {}
  ) as Problem;
  const { title = response.statusText, detail, code = "origin", path, expected, found } = problem;
  const message = `${response.status} ${title}`.trim() + (detail ? `: ${detail}` : "");
  return new ReplyError(response, code, message, path && expected && found ? { path, expected, found } : undefined);
}
