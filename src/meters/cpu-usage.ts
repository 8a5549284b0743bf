// The CPU time that a tree of processes used between two readings.

import { sum } from '../stats/summary.ts'
import { listChildren, type Process, readProcess, readThreads, TICK_MS } from './cpu-processes.ts'

interface Member extends Process {
  threads: Map<number, number>
}

type Tree = Map<number, Member>

/** User and system time are each rounded down to a step. */
const ROUNDING_MS = 2 * TICK_MS

export const findSame = (tree: Tree, { pid, startedAt }: Process): Member | undefined =>
  tree.get(pid)?.startedAt === startedAt ? tree.get(pid) : undefined

/** These processes and their descendants. A parent is read before its children, so that none is also in its `reapedMs`. */
export function readTree(root: string, tops: Iterable<Process>): Tree {
  const tree: Tree = new Map()
  const visit = (pid: number, startedAt?: number) => {
    const found = tree.has(pid) ? null : readProcess(root, pid)
    if (!found || found.startedAt !== (startedAt ?? found.startedAt)) return
    tree.set(pid, { ...found, threads: readThreads(root, pid) })
    for (const child of listChildren(root, pid)) visit(child)
  }
  for (const { pid, startedAt } of tops) visit(pid, startedAt)
  return tree
}

/** The threads' own clocks are exact, but go with a thread that ends. The process's clock keeps all, in coarse steps. */
function usedByThreads(before: Member | undefined, after: Member): number {
  const exact = sum([...after.threads].map(([thread, ms]) => Math.max(0, ms - (before?.threads.get(thread) ?? 0))))
  const coarse = after.ownMs - (before?.ownMs ?? 0)
  const lostThread = [...(before?.threads.keys() ?? [])].some((thread) => !after.threads.has(thread))
  // A thread that both began and ended in between shows only as a gap between the two clocks.
  const isWhole = exact > 0 && !lostThread && coarse - exact <= ROUNDING_MS
  return isWhole ? exact : Math.max(exact, coarse)
}

/** `null` if a process ended and its time was not handed to a parent in the tree. */
export function usedBetween(before: Tree, after: Tree): number | null {
  const living = [...after.values()]
  const ended = [...before.values()].filter((member) => !findSame(after, member))
  const handedOver = sum(living.map((member) => member.reapedMs - (findSame(before, member)?.reapedMs ?? 0)))
  // A parent is handed its child's whole life, of which this part came before the first reading.
  const earlier = sum(ended.map(({ ownMs, reapedMs }) => ownMs + reapedMs))
  if (handedOver < earlier) return null
  return handedOver - earlier + sum(living.map((member) => usedByThreads(findSame(before, member), member)))
}
