import type { Entry } from '../result/entry.ts'

/** How entries travel from a worker to the reporter, and through a blob report: on the task's `meta`. */
export type Meta = object & { inferenceBudget?: Entry[] }
