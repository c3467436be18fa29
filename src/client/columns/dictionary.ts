import type { ColumnId } from "../../formats/columns/layout.ts";
import {
  allocateArray,
  type Column,
  check,
  checkCount,
  type Dictionary,
  getEarlierColumn,
  type Numbers,
  useNumbers,
  useValues,
  type Values,
} from "./column.ts";
import { PREDICTION_BYTES } from "./estimates.ts";

/** Also fills `resolvedCodes`. Where `missed` is 0, the code is the prediction for that row of `contextCodes`. */
function lookUpValues(
  { entries, predictions }: Dictionary,
  resolvedCodes: Numbers,
  added: Values,
  codes: Numbers,
  contextCodes?: Numbers | null,
  missed?: Numbers,
): Values {
  const values = allocateArray(resolvedCodes.length);
  let codeOffset = 0;
  let addedOffset = 0;
  for (let row = 0; row < resolvedCodes.length; row++) {
    const storedCode = contextCodes && !(missed as Numbers)[row] ? predictions[contextCodes[row]] : codes[codeOffset++];
    const code = storedCode | 0 || entries.push(added[addedOffset++]) - 1;
    const value = entries[code];
    if (value === undefined) check(false, `a code from 0 to ${entries.length - 1}`, code);
    if (contextCodes) predictions[contextCodes[row]] = code;
    resolvedCodes[row] = code;
    values[row] = value;
  }
  checkCount(codes.length, codeOffset, "codes");
  checkCount(added.length, addedOffset);
  return values;
}

export function readDictionary(
  column: Column,
  slot: number,
  addedId: ColumnId,
  codesId: ColumnId,
  missedId?: ColumnId,
  contextId?: ColumnId,
): Values {
  const { count, dictionaries, memory } = column;
  const dictionary = dictionaries.get(slot) ?? { entries: [null], predictions: [] };
  dictionaries.set(slot, dictionary);
  const added = useValues(column, addedId);
  check(!column.isNested, "scalars", "containers");
  let contextCodes: Numbers | null | undefined;
  let missed: Numbers | undefined;
  if (missedId !== undefined) {
    const contextColumn = getEarlierColumn(column, contextId as ColumnId);
    const context = dictionaries.get(contextColumn.parameters[0]) as Dictionary;
    contextCodes = contextColumn.codes;
    missed = useNumbers(column, missedId, count);
    checkCount(contextCodes?.length ?? 0, count, `codes in column ${contextId}`);
    memory.reserveBytes(PREDICTION_BYTES * context.entries.length);
    if (dictionary.context !== context) dictionary.predictions = [];
    dictionary.context = context;
    dictionary.predictions.length = context.entries.length;
  }
  column.codes = memory.allocateDoubles(count);
  return lookUpValues(dictionary, column.codes, added, useNumbers(column, codesId), contextCodes, missed);
}
