export type ErrorCode =
  /** A bad option, schema or environment. */
  | "config"
  /** The format cannot express the schema. */
  | "unsupported"
  /** A value that the format or the schema cannot hold exactly, or input past a limit of the transcoder. */
  | "mismatch"
  /** The body is not JSON. */
  | "malformed"
  | "too-large"
  | "origin"
  | "timeout"
  | "busy"
  /** The request or the cache entry that this request was reading from has gone. A retry may succeed. */
  | "abandoned"
  /** The origin leads back to the proxy. */
  | "loop"
  | "bad-request"
  /** A request body over a size limit. */
  | "request-too-large"
  /** A request body in a format or coding that the route cannot read. */
  | "unsupported-media-type"
  | "unauthorized"
  | "forbidden"
  | "not-found"
  | "not-acceptable";

/** Has the `code` of the proxy's own error responses. An origin's is removed, so that none can pass for the proxy's. */
export const ERROR_HEADER = "wireshift-error";

/** An object key or an array index. */
export type Step = string | number;

/** The expected type and the type that was found. It never contains the value, which may be private. */
export interface Mismatch {
  path: string;
  expected: string;
  found: string;
}

export class WireshiftError extends Error {
  override readonly name = "WireshiftError";
  declare readonly code: ErrorCode;
  declare readonly mismatch?: Mismatch;

  constructor(code: ErrorCode, message: string, mismatch?: Mismatch) {
    super(message);
    this.code = code;
    this.mismatch = mismatch;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is WireshiftError {
  return error instanceof WireshiftError && error.code === code;
}

export function getErrorMessage(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function mismatch(expected: string, found: string, path = "$"): WireshiftError {
  return new WireshiftError("mismatch", `${path}: expected ${expected}, found ${found}`, { path, expected, found });
}

const MAX_DISPLAYED_KEY_LENGTH = 64;

export function formatStep(step: Step): string {
  if (typeof step === "number") return `[${step}]`;
  const key = step.length > MAX_DISPLAYED_KEY_LENGTH ? `${step.slice(0, MAX_DISPLAYED_KEY_LENGTH)}...` : step;
  return /^[A-Za-z_]\w*$/.test(key) ? `.${key}` : `[${JSON.stringify(key)}]`;
}

/** Paths are built while the stack unwinds, so they cost nothing on success. */
export function prependErrorPath(error: unknown, ...steps: Step[]): unknown {
  if (!(error instanceof WireshiftError) || !error.mismatch) return error;
  const { expected, found, path } = error.mismatch;
  return mismatch(expected, found, `$${steps.map(formatStep).join("")}${path.slice(1)}`);
}

/** A `WireshiftError` as plain data, for storage or for a Durable Object's result. */
export type SerializedError = Pick<WireshiftError, "code" | "message" | "mismatch">;

export const serializeError = ({ code, message, mismatch }: WireshiftError): SerializedError => ({
  code,
  message,
  mismatch,
});
export const deserializeError = ({ code, message, mismatch }: SerializedError): WireshiftError =>
  new WireshiftError(code, message, mismatch);
