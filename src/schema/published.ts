// A published .proto must compile without Wireshift's imports, but Wireshift's client needs the custom options and the
// route's rules. They are therefore embedded in comments, which this module writes and reads.

import type { Rules } from "./model.ts";

const HEADER = "// Derived by Wireshift.";
const HIDDEN_OPTION = /\/\*!(.*?)\*\//g;
const RULES_COMMENT = /^\/\/ The route sets (\{.*\})\r?$/m;

const isPublished = (proto: string): boolean => proto.startsWith(HEADER);

export function formatPublishedHeader(rootName: string, rules: Rules): string[] {
  const ruleLines = Object.keys(rules).length > 0 ? [`// The route sets ${JSON.stringify(rules)}`] : [];
  return [`${HEADER} A response is one ${rootName}.`, ...ruleLines];
}

/** Wraps `text` in a comment that other protobuf tools ignore and `revealOptions` unwraps. */
export const hideOption = (text: string): string => `/*!${text}*/`;

export const revealOptions = (proto: string): string =>
  isPublished(proto) ? proto.replace(HIDDEN_OPTION, "$1") : proto;

export function parsePublishedRules(proto: string): Rules {
  return JSON.parse((isPublished(proto) && RULES_COMMENT.exec(proto)?.[1]) || "{}");
}
