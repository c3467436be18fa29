import * as fc from "fast-check";

const specialTokens = fc.constantFrom(
  '"',
  "\\",
  "[",
  "]",
  "{",
  "}",
  ",",
  ":",
  '},{"a":',
  "],[",
  "é",
  "餐",
  "😀",
  "\n",
  "\uFEFF",
  " ",
  "a",
  "12345678901234567890",
);
const strings = fc.array(specialTokens, { maxLength: 6 }).map((parts) => parts.join(""));
const wide = fc.oneof(fc.bigInt(2n ** 53n, 2n ** 64n - 1n), fc.bigInt(-(2n ** 63n), -(2n ** 53n)));
// `JSON.stringify` prints larger doubles as long integers, and -0 as 0.
const doubles = fc.double({ min: -1e15, max: 1e15, noNaN: true }).map((value) => value + 0);

const { value: values } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 4 },
    fc.oneof(
      fc.constant(null),
      fc.boolean(),
      fc.maxSafeInteger(),
      fc.integer({ min: -200, max: 300 }),
      doubles,
      fc.constant(1e300),
      wide,
      strings,
    ),
    fc.array(tie("value"), { maxLength: 8 }),
    fc.array(fc.record({ a: tie("value") }, { noNullPrototype: true }), { maxLength: 8 }),
    fc.dictionary(
      strings.map((key) => `k${key}`),
      tie("value"),
      { maxKeys: 5, noNullPrototype: true },
    ),
  ),
}));

/** JSON as people write it, with the value that it holds. Its strings contain JSON delimiters. */
export const documents = fc
  .record({
    value: values,
    indent: fc.constantFrom(0, 0, 2, "\t"),
    crlf: fc.boolean(),
    escaped: fc.boolean(),
    hasBom: fc.boolean(),
  })
  .map(({ value, indent, crlf, escaped, hasBom }) => {
    let text = JSON.stringify(
      value,
      (_, item) => (typeof item === "bigint" ? JSON.rawJSON(String(item)) : item),
      indent,
    );
    if (crlf) text = `${text.replaceAll("\n", "\r\n")}\r\n`;
    if (escaped)
      text = text.replace(/[\u0080-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
    return { text: hasBom ? `\uFEFF${text}` : text, value };
  });

/** The text's bytes in chunks of one size. */
export function splitIntoChunks(text, size) {
  const bytes = Buffer.from(text);
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );
}
