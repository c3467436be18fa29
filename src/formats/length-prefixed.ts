import type { Step } from "../errors.ts";
import { DistinctKeys } from "../json/distinct-keys.ts";
import type { Container, JsonSink, JsonValue } from "../json/value.ts";
import { checkBufferedSize, type Emit } from "./format.ts";

/** A format whose arrays and maps are a header with a count, then their members. */
interface LengthPrefixedSyntax {
  name: string;
  /** Returns bytes that the caller may retain. */
  encode(value: JsonValue): Uint8Array;
  /** For "text", `count` is the size in bytes. */
  encodeHeader(kind: Container | "text", count: number): Uint8Array;
  /** For a format with indefinite lengths, which are used for containers larger than `thresholdBytes`. */
  indefinite?: { thresholdBytes: number; encodeHeader(container: Container): Uint8Array; footer: Uint8Array };
}

interface Frame {
  container: Container;
  step: Step | undefined;
  count: number;
  keys: DistinctKeys | undefined;
  /** The index of its header in `buffered`. Undefined once it has an indefinite-length header. */
  headerIndex: number | undefined;
  /** The output offset of its first member. */
  startOffset: number;
}

const utf8 = new TextEncoder();

/** Encodes streamed containers, buffering the output until their counts are known. */
export function createLengthPrefixedEncoder(syntax: LengthPrefixedSyntax, emit: Emit): JsonSink {
  const frames: Frame[] = [];
  const buffered: Uint8Array[] = [];
  let totalBytes = 0;

  /** Emits the chunks before the first header whose count is unknown. */
  function flush(): void {
    const readyCount = frames.find(({ headerIndex }) => headerIndex !== undefined)?.headerIndex ?? buffered.length;
    for (const bytes of buffered.splice(0, readyCount)) emit(bytes);
    for (const frame of frames) if (frame.headerIndex !== undefined) frame.headerIndex -= readyCount;
  }

  function appendChunk(bytes: Uint8Array): void {
    buffered.push(bytes);
    totalBytes += bytes.length;
    if (!syntax.indefinite) {
      checkBufferedSize(syntax.name, totalBytes);
      return;
    }
    // Each container's own size decides, so that the output does not depend on batch boundaries.
    for (const frame of frames) {
      if (frame.headerIndex === undefined || totalBytes - frame.startOffset <= syntax.indefinite.thresholdBytes)
        continue;
      buffered[frame.headerIndex] = syntax.indefinite.encodeHeader(frame.container);
      frame.headerIndex = undefined;
    }
    flush();
  }

  /** Starts a streamed container or string. */
  function beginMember(step: Step | undefined): void {
    const frame = frames.at(-1);
    if (frame) frame.count++;
    if (typeof step !== "string") return;
    frame?.keys?.add([step]);
    appendChunk(syntax.encode(step));
  }

  return {
    keepsFloats: true,
    open(container, step) {
      beginMember(step);
      const keys = container === "object" ? new DistinctKeys(frames.findLast(({ keys }) => keys)?.keys) : undefined;
      frames.push({
        container,
        step,
        count: 0,
        keys,
        headerIndex: buffered.push(new Uint8Array()) - 1,
        startOffset: totalBytes,
      });
    },
    text(key) {
      beginMember(key);
      const chunks: Uint8Array[] = [];
      let bytes = 0;
      return {
        write(chunk) {
          bytes += chunks[chunks.push(utf8.encode(chunk)) - 1].length;
          if (!syntax.indefinite) checkBufferedSize(syntax.name, totalBytes + bytes);
        },
        end: () => [syntax.encodeHeader("text", bytes), ...chunks.splice(0)].forEach(appendChunk),
      };
    },
    batch({ members, count }) {
      const frame = frames.at(-1);
      if (frame) frame.count += count;
      frame?.keys?.add(Object.keys(members));
      appendChunk(syntax.encode(members).subarray(syntax.encodeHeader(frame?.container ?? "list", count).length));
    },
    close() {
      const { container, step, count, keys, headerIndex } = frames.pop() as Frame;
      keys?.check(step);
      if (headerIndex !== undefined) {
        buffered[headerIndex] = syntax.encodeHeader(container, count);
        totalBytes += buffered[headerIndex].length;
      }
      if (syntax.indefinite) appendChunk(headerIndex === undefined ? syntax.indefinite.footer : new Uint8Array());
    },
    end: flush,
  };
}
