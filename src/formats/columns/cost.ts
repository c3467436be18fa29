// Estimates of a column's compressed size. They select an encoding, and never affect the decoded values.

const SAMPLE_SIZE = 256;
const WINDOW_COUNT = 4;
/** The cost of a value that continues an earlier sequence, which the compressor encodes as a back-reference. */
const MATCH_BITS = 0.4;

/** Returns up to `SAMPLE_SIZE` indexes below `count`, in `WINDOW_COUNT` evenly spaced runs. */
export function getSampleIndexes(count: number): Int32Array {
  const indexes = new Int32Array(Math.min(count, SAMPLE_SIZE));
  const windowLength = SAMPLE_SIZE / WINDOW_COUNT;
  const gap = Math.max(0, Math.floor((count - SAMPLE_SIZE) / (WINDOW_COUNT - 1)));
  for (let index = 0; index < indexes.length; index++) indexes[index] = index + Math.floor(index / windowLength) * gap;
  return indexes;
}

export function takeSample<Value>(values: ArrayLike<Value>): Value[] {
  const indexes = getSampleIndexes(values.length);
  const sample: Value[] = [];
  for (let index = 0; index < indexes.length; index++) sample.push(values[indexes[index]]);
  return sample;
}

export function getBinaryEntropy(probability: number): number {
  if (probability <= 0 || probability >= 1) return 0;
  return -probability * Math.log2(probability) - (1 - probability) * Math.log2(1 - probability);
}

export const getBitLength = (value: number): number =>
  value < 2 ** 32 ? 32 - Math.clz32(value) : 64 - Math.clz32(value / 2 ** 32);

const WEIGHTED_LOGS = Float64Array.from({ length: SAMPLE_SIZE + 1 }, (_, count) => count && count * Math.log2(count));
const histogram = new Int32Array(512);
const contextTable = new Int32Array(1024);

/** Estimates the bits per value of unsigned integers: the entropy of their leading bits, plus the rest as noise. */
export function estimateUnsignedBits(sample: Float64Array): number {
  histogram.fill(0);
  contextTable.fill(0);
  let noiseBits = 0;
  let literalCount = 0;
  let context = 0;
  for (let index = 0; index < sample.length; index++) {
    const value = sample[index];
    // One hash byte for each of the last four values.
    context = (context << 8) ^ (Math.imul(value | 0, 0x9e3779b1) >>> 24);
    const slot = Math.imul(context, 0x85ebca6b) >>> 22;
    if (contextTable[slot] === (context | 1)) continue;
    contextTable[slot] = context | 1;
    literalCount++;
    if (value < 64) histogram[value]++;
    else {
      const lowBitCount = getBitLength(value) - 3;
      noiseBits += lowBitCount;
      histogram[64 + lowBitCount * 4 + ((value < 2 ** 31 ? value >> lowBitCount : value / 2 ** lowBitCount) & 3)]++;
    }
  }
  let entropy = WEIGHTED_LOGS[literalCount];
  for (let symbol = 0; symbol < 280; symbol++)
    if (histogram[symbol] > 0) entropy += 1 - WEIGHTED_LOGS[histogram[symbol]];
  const matchCount = sample.length - literalCount;
  const flagBits = getBinaryEntropy(matchCount / sample.length);
  return (entropy + noiseBits + matchCount * MATCH_BITS) / sample.length + flagBits;
}
