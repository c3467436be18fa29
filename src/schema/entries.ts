// A map entry is a row of two values, so a map can be written as a list of messages.

import type { Field, MessageType, Row, Schema, Type, Value } from "./model.ts";

const entryTypes = new WeakMap<Field, MessageType>();

/** Creates a required singular field that the .proto does not declare. */
export function createSyntheticField(name: string, number: number, type: Type): Field {
  const flags = { presence: false, required: true, uuid: false, inline: false, packed: false, delimited: false };
  return { name, jsonName: name, number, shape: "single", type, ...flags };
}

/** Returns the type of a singular field's value, of a list's items, or of a map's entries. */
export function getElementType(owner: MessageType, field: Field): Type {
  if (!field.key) return field.type;
  const entry: MessageType = entryTypes.get(field) ?? {
    kind: "message",
    fullName: `${owner.fullName}.${field.name}_entry`,
    fields: [
      createSyntheticField("key", 1, { kind: field.key }),
      { ...createSyntheticField("value", 2, field.type), uuid: field.uuid },
    ],
  };
  entryTypes.set(field, entry);
  return entry;
}

/** Returns the field of the main list. A main map is described as a list of its entries. */
export function getMainListField({ root, mainList }: Pick<Schema, "root" | "mainList">): Field | undefined {
  const field = mainList.at(-1);
  if (!field?.key) return field;
  const owner = (mainList.at(-2)?.type ?? root) as MessageType;
  return { ...field, shape: "list", key: undefined, uuid: false, type: getElementType(owner, field) };
}

/** Returns the main list's array inside `row`. In a recursive schema only this array's identity marks the main list. */
export function findMainArray({ root, mainList }: Schema, row: Row): Value[] | undefined {
  let message = root;
  let value: Value | undefined = mainList.length > 0 ? row : undefined;
  for (const field of mainList) {
    value = (value as Row | undefined)?.[message.fields.indexOf(field)];
    message = field.type as MessageType;
  }
  return value as Value[] | undefined;
}

/** Whether the document contains anything besides the items of its main list. */
export const hasEnvelope = ({ root, mainList }: Schema): boolean => mainList.length !== 1 || root.fields.length > 1;
