// Visits a JSON document the same way whether a container is parsed at once or in batches.

import type { Step } from "../errors.ts";
import type { JsonObject, JsonSink, JsonValue } from "./value.ts";

/** Visits the members of one array or object. */
export interface Visitor {
  /** True if the steps are array indices or map keys, and false if they are field names. */
  isCollection?: boolean;
  /** Returns the visitor for `json`. A container larger than a batch is passed empty, and its members follow. */
  visitMember(step: Step, json: JsonValue): Visitor | undefined;
  end?(): void;
}

/** Receives a value, and returns the visitor of its members. */
export type ValueHandler = (json: JsonValue) => Visitor | undefined;

/** Tracks the path of the value being visited. */
export interface PathTracker {
  enter(step: Step, inCollection: boolean): void;
  leave(): void;
}

function visitMembers(visitor: Visitor, members: JsonValue, offset: number, tracker?: PathTracker): void {
  const visitMember = (step: Step, json: JsonValue): void => {
    tracker?.enter(step, visitor.isCollection === true);
    visitValue(visitor.visitMember(step, json), json, tracker);
    tracker?.leave();
  };
  if (Array.isArray(members))
    for (let index = 0; index < members.length; index++) visitMember(offset + index, members[index]);
  else for (const key in members as JsonObject) visitMember(key, (members as JsonObject)[key]);
}

export function visitValue(visitor: Visitor | undefined, json: JsonValue, tracker?: PathTracker): void {
  if (!visitor) return;
  visitMembers(visitor, json, 0, tracker);
  visitor.end?.();
}

/** `visitRoot` receives the root value, as `visitMember` receives a member. */
export function createVisitorSink(visitRoot: ValueHandler, tracker?: PathTracker): JsonSink {
  const open: (Visitor | undefined)[] = [];
  return {
    open(container, step) {
      const [parent, empty] = [open.at(-1), container === "list" ? [] : {}];
      if (step !== undefined) tracker?.enter(step, parent?.isCollection === true);
      open.push(step === undefined ? visitRoot(empty) : parent?.visitMember(step, empty));
    },
    batch({ members, offset }) {
      const visitor = open.at(-1);
      if (visitor) visitMembers(visitor, members, offset, tracker);
      else if (open.length === 0) for (const json of members as JsonValue[]) visitValue(visitRoot(json), json, tracker);
    },
    close() {
      open.pop()?.end?.();
      if (open.length > 0) tracker?.leave();
    },
    end() {},
  };
}
