import { getErrorMessage, hasCode, WireshiftError } from "../errors.ts";

/** An error in the arguments, the schema or the API description. It exits with code 2. */
export const createUsageError = (message: string): WireshiftError => new WireshiftError("config", message);

/** Prefixes the message of any error from `action` with `inputName`. */
export async function withInputName<T>(inputName: string, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    const code = error instanceof WireshiftError ? error.code : "origin";
    throw new WireshiftError(code, `${inputName}: ${getErrorMessage(error)}`);
  }
}

/** A rejection handler that returns a "mismatch" error and rethrows any other. */
export function catchMismatch(error: unknown): WireshiftError {
  if (hasCode(error, "mismatch")) return error;
  throw error;
}
