const POWERS_OF_TEN = Array.from({ length: 16 }, (_, places) => Number(`1e${places}`));

/** Returns the number that `toFixed` prints, several times as fast, with 0 for -0. */
export function roundToPlaces(value: number, places: number): number {
  const power = POWERS_OF_TEN[places];
  const scaled = value * power;
  const rounded = Math.floor(scaled + 0.5);
  // `scaled` has a rounding error, which can change the result if it is close to a half or very large.
  const isExact = Math.abs(scaled - rounded) < 0.499 && Math.abs(scaled) < 2 ** 40;
  return (isExact ? rounded / power : Number(value.toFixed(places))) + 0;
}
