import type { Field, MessageType, Schema, Value } from "./model.ts";

/** Identifies the main list to generated code. `offset` is a format-specific position in the output, 0 until known. */
export interface MainListRef {
  /** The emptied array in the root. */
  array: Value | undefined;
  offset: number;
}

/** Returns a loop that runs `body` for each index `i` of the array `v`. */
export const generateLoop = (body: string): string => `for (let i = 0; i < v.length; i++) { ${body} }`;

/**
 * Compiles generated source for one schema. Workers allow `new Function` only during start-up.
 * Names from the schema must enter the source through `JSON.stringify`, and objects through `bind`.
 */
export class CodeGenerator {
  readonly mainList: Field | undefined;
  readonly #functionSources: string[] = [];
  readonly #functionNames = new Map<MessageType, string>();
  readonly #bindings = new Map<unknown, string>();

  constructor(schema: Schema) {
    this.mainList = schema.mainList.at(-1);
  }

  /** Returns the identifier by which the generated code refers to `value`. */
  bind(value: unknown): string {
    return this.#bindings.getOrInsert(value, `$${this.#bindings.size}`);
  }

  /** Generates one function per message and returns its name, which is assigned first so that it can be recursive. */
  protected defineFunction(message: MessageType, generateSource: (name: string) => string): string {
    const existingName = this.#functionNames.get(message);
    if (existingName) return existingName;
    const name = `message${this.#functionNames.size}`;
    this.#functionNames.set(message, name);
    this.#functionSources.push(generateSource(name));
    return name;
  }

  /** Evaluates `expression` in the scope of the bindings and the generated functions. */
  compile<T>(expression: string): T {
    // Constants, unlike parameters, are folded by V8's optimizer.
    const constants = this.#bindings.values().map((name, index) => `const ${name} = values[${index}];`);
    const source = ['"use strict";', ...constants, ...this.#functionSources, `return ${expression};`].join("\n");
    return new Function("values", source)([...this.#bindings.keys()]);
  }
}
