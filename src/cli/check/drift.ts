// Detects schema drift: values in an origin's data that no longer match the schema.

import type { Format } from "../../formats/format.ts";
import { formats } from "../../formats/registry.ts";
import type { Schema } from "../../schema/model.ts";
import { compileTranscoders, type Transcoder } from "../../variant/transcode.ts";
import { catchMismatch } from "../errors.ts";
import { parseSample, type Sample } from "../sample.ts";
import { findCompatibleFormats, findFirstMismatch } from "./dry-run.ts";
import type { Finding } from "./finding.ts";
import { MAX_GROUPS, type MismatchCounter } from "./mismatch-counter.ts";
import { SchemaValidator } from "./validator.ts";

/** A mismatch that is not specific to a format is attributed to all `typedFormats`. */
export function createDriftFindings({ groups, ungroupedCount }: MismatchCounter, typedFormats: string[]): Finding[] {
  const findings = [...groups.values()].map(({ pattern, first, count, formats }): Finding => {
    const occurrences = count > 1 ? `${count} times, first at ${first.path}` : `once, at ${first.path}`;
    const detail = `${occurrences}: expected ${first.expected}, found ${first.found}${formats ? `, in ${formats.join(", ")}` : ""}`;
    return { check: pattern, status: "fail", detail, formats: formats ?? typedFormats, mismatch: first, count };
  });
  const overflowDetail = `${ungroupedCount} more mismatches, as only ${MAX_GROUPS} paths are listed`;
  if (ungroupedCount > 0)
    findings.push({ check: "$", status: "fail", detail: overflowDetail, formats: typedFormats, count: ungroupedCount });
  return findings;
}

async function checkSample(sample: Sample, schema: Schema, available: Map<string, Transcoder>): Promise<Finding[]> {
  const typedFormats = [...available.values()].flatMap(({ format }) => (format.kind === "typed" ? format : []));
  const compatible = typedFormats.length > 0 ? await findCompatibleFormats(sample, schema, typedFormats) : [];
  const validator = new SchemaValidator(schema, typedFormats);
  // A parser limit, such as nesting depth, is reported below, once for each format.
  if (compatible.length < typedFormats.length) await parseSample(sample, validator.createSink()).catch(catchMismatch);
  const formatNames = typedFormats.map(({ name }) => name);
  const findings = createDriftFindings(validator.counter, formatNames);
  const failed = new Set(findings.flatMap(({ formats }) => formats ?? []));
  for (const [check, transcoder] of available) {
    // Only running the encoder shows whether its output exceeds a size limit.
    const failure =
      failed.has(check) || compatible.includes(check) ? undefined : await findFirstMismatch(sample, transcoder);
    if (failure) findings.push({ check, status: "fail", detail: failure.message, mismatch: failure.mismatch });
    else if (failed.has(check)) findings.push({ check, status: "fail", detail: "see above" });
    else findings.push({ check, status: "ok", detail: "every value fits" });
  }
  return findings;
}

/** A format that cannot express the schema fails if it is in `requested`, and is otherwise skipped. */
export async function checkDrift(samples: Sample[], schema: Schema, requested?: Format[]): Promise<Finding[]> {
  const requestedFormats = requested ?? formats.filter(({ kind }) => kind === "typed");
  const { available, unavailable } = compileTranscoders(schema, schema.rules, requestedFormats);
  const findings: Finding[] = [];
  for (const sample of samples) {
    const prefix = samples.length > 1 ? `${sample.name}: ` : "";
    for (const finding of await checkSample(sample, schema, available))
      findings.push({ ...finding, check: prefix + finding.check });
  }
  for (const [check, detail] of unavailable) findings.push({ check, status: requested ? "fail" : "skip", detail });
  return findings;
}
