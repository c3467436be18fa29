// Executes each group's instructions, which assemble its columns into the document.

import type { Step } from "../../errors.ts";
import type { ColumnId, Instruction } from "../../formats/columns/layout.ts";
import type { ChunkReader } from "../decoder.ts";
import { type Column, check, checkCount, useValues } from "./column.ts";
import { createHashObject, setMember, setMembers } from "./containers.ts";
import { MEMBER_BYTES } from "./estimates.ts";
import { createGroupReader } from "./frames.ts";

/** Returns true to consume column `id`, which is then not appended to `array`. `path` starts with the index in `root`. */
export type ColumnInterceptor = (path: Step[], array: unknown[], group: Column, id: ColumnId) => boolean;

export function createDocumentReader(maxBytes?: number, intercept?: ColumnInterceptor): ChunkReader<unknown> {
  /** The document is the only item of this array, which starts open. Closing it marks the end of the body. */
  const root: unknown[] = [];
  const open: object[] = [root];
  const steps: Step[] = [];
  const readGroups = createGroupReader(() => !open.length, maxBytes, !!intercept);

  function executeInstruction(group: Column, [action, first, second]: Instruction): void {
    const container = open.at(-1);
    check(container, "no further instruction", action);
    const array = Array.isArray(container) && container;
    if (action === "add") {
      if (array && intercept?.(steps, array, group, first)) return;
      const values = useValues(group, first);
      if (array) for (let index = 0; index < values.length; index++) array.push(values[index]);
      else {
        group.memory.reserveBytes(MEMBER_BYTES * values.length);
        setMembers(container, useValues(group, second as ColumnId, values.length), values, 0, values.length);
      }
    } else if (action === "open") {
      const child = Array.isArray(first) ? [] : createHashObject();
      if (!array) setMember(container, second as string, child);
      steps.push(array ? array.push(child) - 1 : (second as string));
      open.push(child);
    } else {
      check(action === "close", "an instruction", action);
      open.pop();
      steps.pop();
    }
  }

  return {
    *write(chunk) {
      for (const [group, instructions] of readGroups(chunk)) {
        for (const instruction of instructions) executeInstruction(group, instruction);
        if (open.length) yield { open, steps };
      }
    },
    end() {
      if (open.length) throw new Error("the body is truncated");
      checkCount(root.length, 1, "document");
      return root[0];
    },
  };
}

/** Reads a body that has already arrived. */
export function readColumns(bytes: Uint8Array, maxBytes?: number): unknown {
  const reader = createDocumentReader(maxBytes);
  for (const _ of reader.write(bytes));
  return reader.end();
}
