import { createRandom, workloads } from "../../src/demo/workloads.ts";

/** A workload's next version. Of `share` of its rows, most are replaced by new ones, a tenth added and a tenth removed. */
export function changeRows(name, json, share, seed) {
  const document = JSON.parse(json);
  const rows = Array.isArray(document) ? document : Object.values(document).find(Array.isArray);
  const rng = createRandom(1000 + seed);
  const createRecord = workloads[name].maker(rng);
  for (let change = Math.ceil(rows.length * share); change > 0; change--) {
    const [index, kind] = [rng.int(rows.length), rng.int(10)];
    rows.splice(index, kind === 0 ? 0 : 1, ...(kind === 1 ? [] : [createRecord(index)]));
  }
  return Buffer.from(JSON.stringify(document));
}
