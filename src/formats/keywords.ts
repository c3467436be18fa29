// Identifiers that break a schema compiler's generated code, and that the compiler does not escape.

export const splitWords = (text: string): string[] => text.trim().split(/\s+/);

/** Keywords of C++, C#, Dart, Python, Rust and TypeScript. */
export const KEYWORDS: readonly string[] = splitWords(`
  abstract and as asm assert async auto await base bool break byte case catch char checked class const constructor
  continue crate decimal def default del delegate delete do double dyn elif else enum event except explicit export
  extends extern false final finally fixed float fn for foreach friend from function global goto if impl implicit import
  in inline int interface internal is lambda let lock long loop match mod move mut mutable namespace new nonlocal not
  null object operator or out override params pass private protected pub public raise readonly ref register return
  sealed self short signed sizeof static string struct super switch template this throw trait true try typedef typename
  typeof union unsafe unsigned use using var virtual void volatile where while with xor yield`);

/** Types that generated TypeScript and Python use, and that a message of the same name would shadow. */
export const GLOBAL_TYPES: readonly string[] = splitWords(`
  Array BigInt Boolean Date Error False Map None Number Object Readonly String Symbol True Uint8Array`);
