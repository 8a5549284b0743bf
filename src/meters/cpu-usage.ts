// The CPU time that a tree of processes used between two readings.

import { sum } from '../stats/summary.ts'
import { listChildren, type Process, readProcess, readThreads, TICK_MS } from '../support/proc.ts'

interface TreeProcess extends Process {
  threads: Map<number, number>
}

type ProcessTree = Map<number, TreeProcess>

/** User and system time are each rounded down to a tick. */
const ROUNDING_MS = 2 * TICK_MS

export const findSame = (tree: ProcessTree, { pid, startedAt }: Process): TreeProcess | undefined =>
  tree.get(pid)?.startedAt === startedAt ? tree.get(pid) : undefined

/** Reads processes and their descendants. Parents are read first, so that no child is also counted in `reapedMs`. */
export function readTree(root: string, tops: Iterable<Process>): ProcessTree {
  const tree: ProcessTree = new Map()
  const visit = (pid: number, startedAt?: number) => {
    const found = tree.has(pid) ? null : readProcess(root, pid)
    if (!found || found.startedAt !== (startedAt ?? found.startedAt)) return
    tree.set(pid, { ...found, threads: readThreads(root, pid) })
    for (const child of listChildren(root, pid)) visit(child)
  }
  for (const { pid, startedAt } of tops) visit(pid, startedAt)
  return tree
}

/**
 * Per-thread times are exact, but are lost when a thread exits. The process total includes those, but only in whole
 * ticks.
 */
function usedByThreads(before: TreeProcess | undefined, after: TreeProcess): number {
  const exact = sum([...after.threads].map(([thread, ms]) => Math.max(0, ms - (before?.threads.get(thread) ?? 0))))
  const coarse = after.ownMs - (before?.ownMs ?? 0)
  const lostThread = [...(before?.threads.keys() ?? [])].some((thread) => !after.threads.has(thread))
  // A thread that started and exited between the readings shows only as a difference between the two totals.
  const isWhole = exact > 0 && !lostThread && coarse - exact <= ROUNDING_MS
  return isWhole ? exact : Math.max(exact, coarse)
}

/** Returns `null` if a process exited and no parent in the tree inherited its CPU time. */
export function usedBetween(before: ProcessTree, after: ProcessTree): number | null {
  const living = [...after.values()]
  const ended = [...before.values()].filter((member) => !findSame(after, member))
  const handedOver = sum(living.map((member) => member.reapedMs - (findSame(before, member)?.reapedMs ?? 0)))
  // A parent inherits all of a child's CPU time, including this part from before the first reading.
  const earlier = sum(ended.map(({ ownMs, reapedMs }) => ownMs + reapedMs))
  if (handedOver < earlier) return null
  return handedOver - earlier + sum(living.map((member) => usedByThreads(findSame(before, member), member)))
}
