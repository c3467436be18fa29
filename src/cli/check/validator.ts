// Validates a document by the rules of schema/conform.ts, but counts every mismatch instead of stopping at the first.

import { mismatch, type Step, type WireshiftError } from "../../errors.ts";
import type { TypedFormat } from "../../formats/format.ts";
import { describeKind, type JsonSink, type JsonValue } from "../../json/value.ts";
import { createVisitorSink, type ValueHandler, type Visitor, visitValue } from "../../json/visitor.ts";
import { WholeFloat } from "../../json/whole-floats.ts";
import { isObject } from "../../schema/collections.ts";
import { createSyntheticField } from "../../schema/entries.ts";
import {
  type EnumType,
  type Field,
  getJsonKeys,
  isListWrapper,
  isNullValueType,
  type MessageType,
  type Schema,
} from "../../schema/model.ts";
import { createKeyConformer } from "../../schema/scalars.ts";
import {
  createAbsentFieldError,
  createDuplicateFieldError,
  createNotMessageError,
  createOneofConflictError,
  createUnknownMemberError,
} from "../../schema/structure-errors.ts";
import type { FindPacker } from "../../schema/well-known.ts";
import { createLeafValidator, extractMismatch, type LeafValidator } from "./leaf-validator.ts";
import { MismatchCounter } from "./mismatch-counter.ts";

/** Lets `infer --schema` add unknown fields and enum values instead of counting them as mismatches. */
export interface SchemaExtender {
  /** Returns the handler for a member that `message` lacks, or undefined if no field can be added. */
  addMember(message: MessageType, step: Step, getPattern: () => string): ValueHandler | undefined;
  /** Returns false if `name` cannot be added to the enum. */
  addEnumValue(type: EnumType, addEnumValue: string): boolean;
}

/** Only type inference for a new field distinguishes 2.0 from 2. */
const unwrapFloat = (json: JsonValue): JsonValue => (json instanceof WholeFloat ? json.value : json);

/** Whether `field` must be present and non-null. */
const isRequired = (field: Field, { rules }: Schema): boolean =>
  field.shape === "single" && !field.presence && (field.required || rules.nulls !== "default");

/** Maps each array index and JSON key to its field. */
const indexFields = ({ fields }: MessageType): Map<Step, Field> =>
  new Map(fields.flatMap((field, index) => [index, ...getJsonKeys(field)].map((step) => [step, field])));

export class SchemaValidator {
  readonly counter: MismatchCounter;
  /** Validates the content of an `Any`, which is encoded as protobuf in every format. */
  #anyValidator: SchemaValidator | undefined;
  readonly #schema: Schema;
  readonly #formats: TypedFormat[];
  readonly #extender: SchemaExtender | undefined;
  readonly #leafValidators = new Map<Field, LeafValidator | undefined>();
  readonly #fields = new Map<MessageType, Map<Step, Field>>();

  constructor(schema: Schema, formats: TypedFormat[], extender?: SchemaExtender, counter?: MismatchCounter) {
    this.counter = counter ?? new MismatchCounter();
    this.#schema = schema;
    this.#formats = formats;
    this.#extender = extender;
  }

  createSink(): JsonSink {
    const root = createSyntheticField("root", 1, this.#schema.root);
    return createVisitorSink((json) => this.#visitValue(root, unwrapFloat(json)), this.counter);
  }

  #recordMismatch(error: WireshiftError): undefined {
    this.counter.add(extractMismatch(error));
    return undefined;
  }

  readonly #findPacker: FindPacker = (fullName) => {
    const message = this.#schema.packable.find((candidate) => candidate.fullName === fullName);
    const pack = (json: JsonValue): Uint8Array => {
      this.#anyValidator ??= new SchemaValidator(this.#schema, [], undefined, this.counter);
      const visitor = this.#anyValidator.#visitValue(createSyntheticField("value", 1, message as MessageType), json);
      visitValue(visitor, json, this.counter);
      return new Uint8Array();
    };
    return message && { message, pack };
  };

  /** `json` is the value of a singular field, an array item or a map value. */
  #visitValue(field: Field, json: JsonValue): Visitor | undefined {
    const { type } = field;
    if (type.kind === "enum" && typeof json === "string" && this.#extender?.addEnumValue(type, json)) return undefined;
    if (type.kind !== "message" || type.wellKnown) return this.#visitLeaf(field, json);
    if (typeof json !== "object" || json === null) return this.#recordMismatch(createNotMessageError(type, json));
    const isRow = Array.isArray(json);
    const isWrapper = isRow ? isListWrapper(type) : type.fields[0]?.inline;
    return isWrapper ? this.#visitCollection(type.fields[0], json) : this.#visitMessage(type, isRow);
  }

  #visitLeaf(field: Field, json: JsonValue): Visitor | undefined {
    this.#leafValidators.getOrInsertComputed(field, () =>
      createLeafValidator(field, this.#formats, this.#findPacker, this.counter),
    )?.(json);
    return undefined;
  }

  #visitCollection(field: Field, json: JsonValue): Visitor | undefined {
    const { counter } = this;
    if (field.key ? !isObject(json) : !Array.isArray(json))
      return this.#recordMismatch(mismatch(field.key ? "an object" : "a list", describeKind(json)));
    const key = field.key && createKeyConformer(field.key);
    return {
      isCollection: true,
      visitMember: (step, member) => {
        try {
          key?.(step as string);
        } catch (error) {
          counter.add(extractMismatch(error));
        }
        return this.#visitValue(field, unwrapFloat(member));
      },
    };
  }

  #visitMessage(message: MessageType, isRow: boolean): Visitor {
    const { counter } = this;
    const fields = this.#fields.getOrInsertComputed(message, indexFields);
    const seen = new Set<Field | string>();
    return {
      visitMember: (step, json) => {
        const field = fields.get(step);
        const handleValue = field ? undefined : this.#extender?.addMember(message, step, () => counter.pattern);
        if (handleValue) return handleValue(json);
        if (!field)
          return this.#schema.rules.unknownFields
            ? undefined
            : this.#recordMismatch(createUnknownMemberError(message, isRow));
        if (seen.has(field)) return this.#recordMismatch(createDuplicateFieldError(field));
        seen.add(field);
        if (json === null && !(field.shape === "single" && isNullValueType(field.type)))
          return isRequired(field, this.#schema)
            ? this.#recordMismatch(createAbsentFieldError(field, null))
            : undefined;
        if (field.oneof && seen.has(field.oneof)) this.#recordMismatch(createOneofConflictError(field));
        if (field.oneof) seen.add(field.oneof);
        return field.shape === "single"
          ? this.#visitValue(field, unwrapFloat(json))
          : this.#visitCollection(field, unwrapFloat(json));
      },
      end: () => {
        for (const [index, field] of message.fields.entries()) {
          if (seen.has(field) || !isRequired(field, this.#schema)) continue;
          counter.enter(isRow ? index : field.name, false);
          this.#recordMismatch(createAbsentFieldError(field, undefined));
          counter.leave();
        }
      },
    };
  }
}
