// Estimated heap bytes, which count against `maxBytes`. Bundlers inline the constants of a module that has no imports.

/** For each value of each column. */
export const VALUE_BYTES = 8;
/** For each array or object. */
export const CONTAINER_BYTES = 32;
/** For an empty object that the engine keeps as a hash table. */
export const MAP_BYTES = 200;
/** For each member of such an object. */
export const MEMBER_BYTES = 32;
/** For a string, apart from its characters. */
export const STRING_BYTES = 24;
/** For each entry of a dictionary's `predictions`, including spare capacity. */
export const PREDICTION_BYTES = 12;
/** For each byte of a parsed directory, in the worst case. */
export const DIRECTORY_GROWTH = 32;
/** For each byte of data or of a template: one copy, and up to two bytes for each character of text. */
export const DATA_GROWTH = 3;

/** The limit for one body, unless the caller sets `maxBytes`: 1 GiB. */
export const DEFAULT_MAX_BYTES = 1_073_741_824;
/** The pool doubles until it has this much spare capacity, 4 MiB, which is enough for a typical group. */
export const MAX_SPARE_BYTES = 4_194_304;
