import { mismatch, type Step } from "../errors.ts";
import { openTextSink } from "./long-string.ts";
import { describeKind, fits64Bits, type JsonSink, type JsonValue, visitMembers } from "./value.ts";

export function checkText(text: string): string {
  if (!text.isWellFormed()) throw mismatch("Unicode text", "a string with a lone surrogate");
  return text;
}

function checkValue(value: JsonValue, step?: Step): undefined {
  if (typeof step === "string") checkText(step);
  if (typeof value === "string") checkText(value);
  else if (typeof value === "number" && !Number.isFinite(value)) throw mismatch("a finite number", describeKind(value));
  else if (typeof value === "bigint" && !fits64Bits(value))
    throw mismatch("an integer of at most 64 bits", "a longer one");
  else if (typeof value === "object" && value !== null) visitMembers(value, 0, checkValue);
}

/** Validates for formats without a schema: `sink` receives only values that they can represent exactly. */
export function createValidatingSink(sink: JsonSink): JsonSink {
  let hasOpened = false;
  return {
    keepsFloats: sink.keepsFloats,
    open(container, step) {
      hasOpened = true;
      if (typeof step === "string") checkText(step);
      sink.open(container, step);
    },
    batch(batch) {
      if (batch.needsValidation && hasOpened) visitMembers(batch.members, batch.offset, checkValue);
      else if (batch.needsValidation) checkValue((batch.members as JsonValue[])[0]);
      sink.batch(batch);
    },
    text(key, offset) {
      const text = openTextSink(sink, key === undefined ? key : checkText(key), offset);
      return { write: (chunk) => text.write(checkText(chunk)), end: (textBytes) => text.end(textBytes) };
    },
    close: () => sink.close(),
    end: () => sink.end(),
  };
}
