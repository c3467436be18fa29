// Merges records that have the same keys and compatible members into one type.

import {
  type Choice,
  collectReachableNodes,
  getChildNodes,
  isCollection,
  isStructure,
  type Member,
  type Scalar,
  type Structure,
  type TypeNode,
} from "../../schema/infer/type-node.ts";

/** Each record is compared with at most this many others of its signature, to avoid quadratic time. */
const MAX_CANDIDATES = 16;
/** Arrow cannot express recursion, so it is inferred only for a record with this many ancestors of its signature. */
const MIN_RECURSION_DEPTH = 2;

const getSignature = ({ kind, members }: Structure): string =>
  JSON.stringify([kind, members.map(({ key }) => key).sort()]);

/** Returns the scalar type that represents the values of both `a` and `b`, if there is one. */
function widenScalars(a: Scalar, b: Scalar): Scalar | undefined {
  if (a.typescript !== b.typescript)
    return a.proto === b.proto ? (a.typescript.length > b.typescript.length ? a : b) : undefined;
  if (a.proto === b.proto) return a.hint === b.hint ? a : { ...a, hint: undefined };
  if (a.proto === "int32" || b.proto === "int32") return a.proto === "int32" ? b : a;
  return undefined;
}

function pairMembers(a: Structure, b: Structure): [Member, Member][] {
  const others = new Map(b.members.map((member) => [member.key, member]));
  return a.members.map((member) => [member, others.get(member.key) ?? member]);
}

class TypeUnifier {
  readonly #mergedInto = new Map<Structure, Structure>();

  findRepresentative(structure: Structure): Structure {
    const next = this.#mergedInto.get(structure);
    return next ? this.findRepresentative(next) : structure;
  }

  /** `assumed` has the pairs already under comparison, which are assumed compatible to end the recursion. */
  canUnify(a: Choice, b: Choice, assumed = new Map<Choice, Set<Choice>>()): boolean {
    const canUnifyNodes = (x: TypeNode, y: TypeNode): boolean =>
      x.choices.length === 0 ||
      y.choices.length === 0 ||
      (x.choices.length === y.choices.length &&
        x.choices.every((choice, index) => this.canUnify(choice, y.choices[index], assumed)));
    if (a.kind !== b.kind) return false;
    // Nullable items need google.protobuf.Value, so merging would lose the other collection's item type.
    if (isCollection(a) && isCollection(b)) return a.item.nullable === b.item.nullable && canUnifyNodes(a.item, b.item);
    if (!isStructure(a) || !isStructure(b)) return widenScalars(a as Scalar, b as Scalar) !== undefined;
    const [x, y] = [this.findRepresentative(a), this.findRepresentative(b)];
    if (x === y || assumed.get(x)?.has(y)) return true;
    assumed.getOrInsert(x, new Set()).add(y);
    if (getSignature(x) !== getSignature(y)) return false;
    return pairMembers(x, y).every(([member, other]) => canUnifyNodes(member.node, other.node));
  }

  #mergeNodes(target: TypeNode, source: TypeNode): void {
    target.nullable ||= source.nullable;
    if (target.choices.length === 0) target.choices = source.choices;
    else if (source.choices.length > 0)
      target.choices = target.choices.map((choice, index) => this.merge(choice, source.choices[index]));
  }

  merge(a: Choice, b: Choice): Choice {
    if (isCollection(a) && isCollection(b)) this.#mergeNodes(a.item, b.item);
    else if (!isStructure(a) || !isStructure(b)) return widenScalars(a as Scalar, b as Scalar) ?? a;
    else if (this.findRepresentative(a) !== this.findRepresentative(b)) {
      const [target, source] = [this.findRepresentative(a), this.findRepresentative(b)];
      this.#mergedInto.set(source, target);
      for (const [member, other] of pairMembers(target, source)) {
        member.optional ||= other.optional;
        this.#mergeNodes(member.node, other.node);
      }
    }
    return a;
  }
}

/** Groups structures by signature, breadth first. Each maps to its number of ancestors with that signature. */
function groupBySignature(root: TypeNode): Map<Structure, number>[] {
  const groups = new Map<string, Map<Structure, number>>();
  const queue: [TypeNode, string[]][] = [[root, []]];
  for (const [{ choices }, ancestors] of queue) {
    for (const choice of choices) {
      const signature = isStructure(choice) ? getSignature(choice) : "";
      const depth = ancestors.filter((choice) => choice === signature).length;
      if (isStructure(choice)) groups.getOrInsert(signature, new Map()).set(choice, depth);
      const childAncestors = [...ancestors, signature];
      for (const node of getChildNodes(choice)) queue.push([node, childAncestors]);
    }
  }
  return [...groups.values()];
}

/** Mutates `root`, which must be acyclic. An `excluded` structure keeps its own type unless it is recursive. */
export function unifyTypes(root: TypeNode, excluded: Choice[] = []): TypeNode {
  const unifier = new TypeUnifier();
  for (const group of groupBySignature(root)) {
    const isTree = [...group.values()].some((depth) => depth >= MIN_RECURSION_DEPTH);
    const candidates: Structure[] = [];
    for (const [structure, depth] of group) {
      if (!isTree && excluded.includes(structure)) continue;
      const match = candidates.find(
        (other) => (isTree || group.get(other) === depth) && unifier.canUnify(other, structure),
      );
      if (match) unifier.merge(match, structure);
      else if (candidates.length < MAX_CANDIDATES) candidates.push(structure);
    }
  }
  for (const node of collectReachableNodes(root))
    node.choices = node.choices.map((choice) => (isStructure(choice) ? unifier.findRepresentative(choice) : choice));
  return root;
}
