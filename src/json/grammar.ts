// JSON's grammar (RFC 8259) as a table: the state after a byte is `TRANSITIONS[state * 256 + byte]`.

// States in which `SyntaxCheck` runs an action. A byte without a transition leads to state 0, an error.
export const OPENED_ARRAY = 1;
export const OPENED_OBJECT = 2;
export const CLOSED = 3;
export const AFTER_COMMA = 4;
export const IN_KEY = 5;
export const IN_STRING = 6;
export const FIRST_DIGIT = 7;
export const IN_INTEGER = 8;
export const IN_FRACTION = 9;

// States without an action. Those inside a token are unnamed.
export const START = 10;
export const BEFORE_VALUE = 11;
export const BEFORE_FIRST_ITEM = 12;
export const BEFORE_KEY = 13;
export const BEFORE_FIRST_KEY = 14;
export const AFTER_VALUE = 15;

const MAX_STATES = 64;
const SPACE = " \t\r\n";
const DIGITS = "0123456789";

export const TRANSITIONS: Uint8Array = new Uint8Array(MAX_STATES * 256);
let lastState = AFTER_VALUE;

/** Adds a transition on each of `bytes` from each of `states` to `nextState`, by default a new state. */
function addTransitions(states: number[], bytes: string, nextState: number = ++lastState): number {
  for (const state of states) for (const byte of bytes) TRANSITIONS[state * 256 + byte.charCodeAt(0)] = nextState;
  return nextState;
}

/** Adds a path from `states` to `nextState` that consumes one byte of each of `byteSets`, in order. */
function addSequence(states: number[], byteSets: string[], nextState: number): void {
  if (byteSets.length === 1) addTransitions(states, byteSets[0], nextState);
  else addSequence([addTransitions(states, byteSets[0])], byteSets.slice(1), nextState);
}

/** A string accepts any byte above 0x7f, because an origin may send JSON in another charset. */
function addStringStates(states: number[], contentState: number, nextState: number): void {
  addTransitions(states, '"', contentState);
  TRANSITIONS.fill(contentState, contentState * 256 + 0x20, (contentState + 1) * 256);
  addTransitions([contentState], '"', nextState);
  const escaping = addTransitions([contentState], "\\");
  addTransitions([escaping], '"\\/bfnrt', contentState);
  addSequence([escaping], ["u", ...Array(4).fill(`${DIGITS}abcdefABCDEF`)], contentState);
}

/** Returns the states in which a number may end. */
function addNumberStates(states: number[]): number[] {
  const signed = [...states, addTransitions(states, "-")];
  const zero = addTransitions(signed, "0");
  addTransitions(signed, DIGITS.slice(1), FIRST_DIGIT);
  addTransitions([IN_INTEGER], DIGITS, IN_INTEGER);
  addTransitions([addTransitions([zero, IN_INTEGER], "."), IN_FRACTION], DIGITS, IN_FRACTION);
  const letter = addTransitions([zero, IN_INTEGER, IN_FRACTION], "eE");
  const exponent = addTransitions([letter, addTransitions([letter], "+-")], DIGITS);
  addTransitions([exponent], DIGITS, exponent);
  return [zero, IN_INTEGER, IN_FRACTION, exponent];
}

const beforeValue = [START, BEFORE_VALUE, BEFORE_FIRST_ITEM];
const beforeColon = ++lastState;
export const VALUE_END_STATES: number[] = [AFTER_VALUE, ...addNumberStates(beforeValue)];

addSequence([START], [..."\xef\xbb\xbf"], BEFORE_VALUE);
addTransitions([START], SPACE, BEFORE_VALUE);
for (const state of [BEFORE_VALUE, BEFORE_FIRST_ITEM, BEFORE_KEY, BEFORE_FIRST_KEY, beforeColon]) {
  addTransitions([state], SPACE, state);
}
for (const word of ["true", "false", "null"]) addSequence(beforeValue, [...word], AFTER_VALUE);
addStringStates(beforeValue, IN_STRING, AFTER_VALUE);
addStringStates([BEFORE_KEY, BEFORE_FIRST_KEY], IN_KEY, beforeColon);
addTransitions([beforeColon], ":", BEFORE_VALUE);
addTransitions(beforeValue, "[", OPENED_ARRAY);
addTransitions(beforeValue, "{", OPENED_OBJECT);
addTransitions([...VALUE_END_STATES, BEFORE_FIRST_ITEM, BEFORE_FIRST_KEY], "]}", CLOSED);
addTransitions(VALUE_END_STATES, ",", AFTER_COMMA);
addTransitions(VALUE_END_STATES, SPACE, AFTER_VALUE);
