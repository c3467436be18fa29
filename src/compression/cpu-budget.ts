import { RECOMPRESSION } from "../limits.ts";

/** A token bucket of estimated CPU time. A Worker cannot measure its own, since its clock stands still while it computes. */
export class CpuBudget {
  #spentMs = 0;
  #updatedAt = 0;

  trySpend(cpuMs: number, now: number = Date.now()): boolean {
    this.refund(Math.max(0, now - this.#updatedAt) * RECOMPRESSION.cpuShare);
    this.#updatedAt = now;
    if (this.#spentMs + cpuMs > RECOMPRESSION.burstMs) return false;
    this.#spentMs += cpuMs;
    return true;
  }

  refund(cpuMs: number): void {
    this.#spentMs = Math.max(0, this.#spentMs - cpuMs);
  }
}
