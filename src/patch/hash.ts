const doubleView = new DataView(new ArrayBuffer(8));
const [STRING, NUMBER, ARRAY, OBJECT, OTHER] = [1, 2, 3, 4, 5];

export function mixHash(hash: number, word: number): number {
  const product = Math.imul(hash ^ word, 0x9e3779b1);
  return product ^ (product >>> 15);
}

/** Mixes `value` into the 32-bit hash `previous`. Different values can collide. */
export function hashValue(value: unknown, previous: number): number {
  let hash = previous;
  if (typeof value === "string") {
    for (let index = 0; index < value.length; index++) hash = mixHash(hash, value.charCodeAt(index));
    return mixHash(hash, STRING);
  }
  if (typeof value === "number") {
    doubleView.setFloat64(0, value);
    return mixHash(mixHash(mixHash(hash, doubleView.getInt32(0)), doubleView.getInt32(4)), NUMBER);
  }
  if (typeof value !== "object" || value === null) return mixHash(hashValue(String(value), hash), OTHER);
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) hash = hashValue(value[index], hash);
    return mixHash(mixHash(hash, value.length), ARRAY);
  }
  for (const key of Object.keys(value)) hash = hashValue(value[key as never], hashValue(key, hash));
  return mixHash(hash, OBJECT);
}
