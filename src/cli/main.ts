#!/usr/bin/env node
import { runProgram } from "./program.ts";

// Stack traces are never printed, and `check` may create millions of mismatch errors.
Error.stackTraceLimit = 0;
// Each temporary sample has an "exit" listener that deletes it. An unhandled signal would skip them.
process.setMaxListeners(0);
process.once("SIGINT", () => process.exit(130));
process.once("SIGTERM", () => process.exit(143));
// A consumer such as `head` may close the pipe early.
process.stdout.on("error", (error: NodeJS.ErrnoException) =>
  process.exit(error.code === "EPIPE" ? process.exitCode : 2),
);

await runProgram();
