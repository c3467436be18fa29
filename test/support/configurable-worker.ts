// The product, with its options given as source text in the variable OPTIONS, so that one bundle serves every test.
// SETUP, if present, runs first and may break parts of the runtime on purpose.
import { env } from "cloudflare:workers";
import { Hono } from "hono";
import { createProxy } from "../../src/proxy.ts";
import { addControls } from "./controls.ts";

const evaluate = (source) => new Function("env", "Hono", "createProxy", source)(env, Hono, createProxy);
const wrap = evaluate(env.SETUP ?? "");
const proxy = createProxy(evaluate(`return ${env.OPTIONS}`));
const { worker, WarmStore } = addControls({ ...proxy, worker: wrap?.(proxy.worker) ?? proxy.worker });

export default worker;
export { WarmStore };
