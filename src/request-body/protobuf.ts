// Converts protobuf directly to JSON text. The library's decoder is generated code that builds every object, skips
// unknown fields and silently truncates wide numbers.

import { Buffer } from "node:buffer";
import { CLOSE_ARRAY, CLOSE_OBJECT, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE } from "../json/scan.ts";
import { retainHiddenClasses } from "../runtime/hidden-classes.ts";
import type { MessageType, Schema } from "../schema/model.ts";
import { formatDuration, formatTimestamp, isDuration, isTimestamp } from "../schema/time.ts";
import { BodyReader } from "./input.ts";
import { createKeyChecker, type KeyChecker } from "./keys.ts";
import { JsonWriter } from "./output.ts";
import { FieldIndex } from "./protobuf-index.ts";
import { compileMessagePlan, type FieldPlan, type MessagePlan } from "./protobuf-plan.ts";
import { LENGTH_DELIMITED, readInt32, readInt64, readUint32 } from "./protobuf-wire.ts";

/** The messages that an `Any` may contain, by full name. */
type AnyPlans = Map<string, MessagePlan>;

/** In each method, `frame` is a message's frame in `#index`, and `depth` is its nesting depth. */
class ProtobufConverter {
  readonly #input: BodyReader;
  readonly #output: JsonWriter;
  readonly #keys: KeyChecker;
  readonly #index: FieldIndex;
  readonly #anyPlans: AnyPlans;

  constructor(input: BodyReader, output: JsonWriter, keys: KeyChecker, anyPlans: AnyPlans) {
    this.#input = input;
    this.#output = output;
    this.#keys = keys;
    this.#index = new FieldIndex(input);
    this.#anyPlans = anyPlans;
  }

  read(root: MessagePlan): void {
    const frame = this.#index.openFrame(root);
    this.#index.addFields(root, frame, this.#input.end, 1);
    this.#writeMessage(root, frame, 1);
    this.#input.offset = this.#input.end;
  }

  /** Writes a message that has been indexed, and closes its frame. */
  #writeMessage(plan: MessagePlan, frame: number, depth: number): void {
    this.#input.checkDepth(depth);
    const { wellKnown } = plan.type;
    const first = plan.fields[0];
    if (wellKnown === undefined && !first?.field.inline) {
      this.#output.writeByte(OPEN_OBJECT);
      this.#writeMembers(plan, frame, depth);
      this.#output.closeContainer(CLOSE_OBJECT);
    } else if (wellKnown === "Timestamp" || wellKnown === "Duration") this.#writeTime(plan, frame);
    else if (wellKnown === "FieldMask") this.#writeFieldMask(first, frame);
    else if (wellKnown === "Any") this.#writeAny(plan, frame, depth);
    else if (wellKnown !== "Value") this.#writeField(first, frame, depth);
    else {
      const kind = plan.fields.find((field) => this.#index.getFirstRun(frame, field) !== 0);
      if (!kind) throw this.#input.createValueError("a google.protobuf.Value of no kind");
      this.#writeField(kind, frame, depth);
    }
    this.#index.closeFrame(frame);
  }

  #writeMembers(plan: MessagePlan, frame: number, depth: number): void {
    for (const fieldPlan of plan.fields) {
      const { presence, required, name } = fieldPlan.field;
      if ((presence || required) && this.#index.getFirstRun(frame, fieldPlan) === 0) {
        if (required) throw this.#input.createRequestError(`lacks the required field ${plan.type.fullName}.${name}`);
        continue;
      }
      this.#output.writeWords(fieldPlan.key, fieldPlan.keyBytes);
      this.#writeField(fieldPlan, frame, depth);
      this.#output.writeByte(COMMA);
    }
  }

  #writeField(plan: FieldPlan, frame: number, depth: number): void {
    const index = this.#index;
    if (plan.field.shape === "list") this.#writeArray(plan, frame, depth);
    else if (plan.field.shape === "map") this.#writeMap(plan, frame, depth);
    else if (plan.message) {
      const childFrame = index.openFrame(plan.message);
      for (let run = index.getFirstRun(frame, plan); run !== 0; run = index.getNextRun(run)) {
        for (const end = index.seekRun(run); this.#input.offset < end;)
          index.addMessage(plan.message, childFrame, readUint32(this.#input), depth + 1);
      }
      this.#writeMessage(plan.message, childFrame, depth + 1);
    } else if (index.seekScalar(frame, plan)) plan.writeScalar?.(this.#input, this.#output);
    else this.#output.writeRaw(plan.defaultJson);
  }

  #writeArray(plan: FieldPlan, frame: number, depth: number): void {
    const [input, output, index] = [this.#input, this.#output, this.#index];
    output.writeByte(OPEN_ARRAY);
    for (let run = index.getFirstRun(frame, plan); run !== 0; run = index.getNextRun(run)) {
      for (const end = index.seekRun(run); input.offset < end;) {
        const tag = readUint32(input);
        if (plan.message) {
          const item = index.openFrame(plan.message);
          index.addMessage(plan.message, item, tag, depth + 1);
          const nextOffset = input.offset;
          this.#writeMessage(plan.message, item, depth + 1);
          output.writeByte(COMMA);
          input.offset = nextOffset;
        } else if (plan.isPackable && (tag & 7) === LENGTH_DELIMITED) {
          for (input.end = readUint32(input) + input.offset; input.offset < input.end;) this.#writeScalarItem(plan);
          input.end = input.bytes.length;
        } else this.#writeScalarItem(plan);
      }
    }
    output.closeContainer(CLOSE_ARRAY);
  }

  #writeScalarItem(plan: FieldPlan): void {
    plan.writeScalar?.(this.#input, this.#output);
    this.#output.writeByte(COMMA);
  }

  #writeMap(plan: FieldPlan, frame: number, depth: number): void {
    const [input, output, index] = [this.#input, this.#output, this.#index];
    const entryPlan = plan.message as MessagePlan;
    const [key, value] = entryPlan.fields;
    const needsQuotes = plan.field.key !== "string";
    output.writeByte(OPEN_OBJECT);
    const first = output.offset;
    let count = 0;
    for (let run = index.getFirstRun(frame, plan); run !== 0; run = index.getNextRun(run)) {
      for (const end = index.seekRun(run); input.offset < end;) {
        const entry = index.openFrame(entryPlan);
        index.addMessage(entryPlan, entry, readUint32(input), depth);
        const [nextOffset, start] = [input.offset, output.offset];
        if (needsQuotes) output.writeByte(QUOTE);
        this.#writeField(key, entry, depth);
        if (needsQuotes) output.writeByte(QUOTE);
        this.#keys.endKey(input, output, depth, first, start, ++count);
        this.#writeField(value, entry, depth);
        output.writeByte(COMMA);
        index.closeFrame(entry);
        input.offset = nextOffset;
      }
    }
    output.closeContainer(CLOSE_OBJECT);
  }

  #writeTime({ type, fields }: MessagePlan, frame: number): void {
    const seconds = this.#index.seekScalar(frame, fields[0]) ? readInt64(this.#input) : 0;
    const nanos = this.#index.seekScalar(frame, fields[1]) ? readInt32(this.#input) : 0;
    const isTimestampType = type.wellKnown === "Timestamp";
    if (!(isTimestampType ? isTimestamp : isDuration)(seconds, nanos))
      throw this.#input.createRequestError(`has a ${type.fullName} that is out of range`);
    this.#output.writeRaw(`"${(isTimestampType ? formatTimestamp : formatDuration)(seconds, nanos)}"`);
  }

  #readLatin1(): string {
    const start = this.#input.advance(readUint32(this.#input));
    return this.#input.bytes.toString("latin1", start, this.#input.offset);
  }

  #writeFieldMask(paths: FieldPlan, frame: number): void {
    this.#output.writeByte(QUOTE);
    for (let run = this.#index.getFirstRun(frame, paths); run !== 0; run = this.#index.getNextRun(run)) {
      for (const end = this.#index.seekRun(run); this.#input.offset < end;) {
        readUint32(this.#input);
        const path = this.#readLatin1();
        if (/^$|[^a-z\d._]|_(?![a-z])/.test(path))
          throw this.#input.createValueError("a field mask that is not in snake_case");
        this.#output.writeRaw(`${path.replace(/_./g, (pair) => pair[1].toUpperCase())},`);
      }
    }
    this.#output.closeContainer(QUOTE);
  }

  #writeAny({ fields: [url, value] }: MessagePlan, frame: number, depth: number): void {
    const [output, index] = [this.#output, this.#index];
    output.writeByte(OPEN_OBJECT);
    if (index.getFirstRun(frame, url) !== 0 || index.getFirstRun(frame, value) !== 0) {
      const text = index.seekScalar(frame, url) ? this.#readLatin1() : "";
      const plan = this.#anyPlans.get(text.slice(text.lastIndexOf("/") + 1));
      if (!plan) throw this.#input.createRequestError("has a google.protobuf.Any whose type is not in the schema");
      output.writeRaw(`"@type":${JSON.stringify(text)},`);
      const childFrame = index.openFrame(plan);
      if (index.seekScalar(frame, value)) index.addMessage(plan, childFrame, LENGTH_DELIMITED, depth + 1);
      if (plan.type.wellKnown) {
        output.writeRaw('"value":');
        this.#writeMessage(plan, childFrame, depth + 1);
      } else this.#writeMembers(plan, childFrame, depth + 1);
    }
    output.closeContainer(CLOSE_OBJECT);
  }
}

export function createProtobufReader(
  schema: Schema,
): (input: BodyReader, output: JsonWriter, keys: KeyChecker) => void {
  const planCache = new Map<MessageType, MessagePlan>();
  const root = compileMessagePlan(schema.root, planCache);
  const anyPlans = new Map(
    schema.packable.map((message) => [message.fullName, compileMessagePlan(message, planCache)]),
  );
  return (input, output, keys) => {
    retainHiddenClasses(
      ProtobufConverter,
      () => new ProtobufConverter(new BodyReader("", Buffer.alloc(0)), new JsonWriter(0), createKeyChecker(), anyPlans),
    );
    new ProtobufConverter(input, output, keys, anyPlans).read(root);
  };
}
