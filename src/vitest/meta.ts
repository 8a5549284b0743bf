import type { Entry } from '../result/entry.ts'
import type { StoredItem } from '../test-scope/scope.ts'

/** A task's `meta`, which carries report entries from a worker to the reporter, and through blob reports. */
export type Meta = object & { inferenceBudget?: Entry[]; inferenceBudgetUsed?: StoredItem[] }
