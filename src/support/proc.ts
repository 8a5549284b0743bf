// Reads Linux's /proc (`root`) and /sys. A process can exit between two reads, so a missing file is not an error.

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** The resolution of CPU times in `stat`, on every architecture that Node supports. */
export const TICK_MS = 10

export interface Process {
  pid: number
  name: string
  parent: number
  /** Distinguishes this process from a later one with the same ID. */
  startedAt: number
  /** CPU time of its threads, including those that have exited. */
  ownMs: number
  /** CPU time of the exited descendants that it has waited for. */
  reapedMs: number
}

export function readKernelFile(...path: (string | number)[]): string | null {
  try {
    return readFileSync(join(...path.map(String)), 'utf8')
  } catch {
    return null
  }
}

export function listFolder(...path: (string | number)[]): string[] {
  try {
    return readdirSync(join(...path.map(String)))
  } catch {
    return []
  }
}

/** The entries that are numbers: processes, threads or open files. */
export const listNumbers = (...path: (string | number)[]): number[] =>
  listFolder(...path)
    .map(Number)
    .filter(Number.isInteger)

export function readProcess(root: string, pid: number): Process | null {
  // The name can contain spaces and brackets, so it extends to the last bracket.
  const [, name, rest] = /^\d+ \((.*)\) (.*)/s.exec(readKernelFile(root, pid, 'stat') ?? '') ?? []
  if (name === undefined || rest === undefined) return null
  const fields = rest.split(' ')
  // Numbered as in proc(5).
  const field = (number: number) => Number(fields[number - 3])
  const [ownMs, reapedMs] = [(field(14) + field(15)) * TICK_MS, (field(16) + field(17)) * TICK_MS]
  const startedAt = field(22)
  return Number.isNaN(ownMs + reapedMs + startedAt) ? null : { pid, name, parent: field(4), startedAt, ownMs, reapedMs }
}

/** CPU time of each live thread in milliseconds, with nanosecond precision. Empty if the kernel lacks `schedstat`. */
export function readThreads(root: string, pid: number): Map<number, number> {
  const threads = new Map<number, number>()
  for (const thread of listNumbers(root, pid, 'task')) {
    const nanoseconds = Number.parseInt(readKernelFile(root, pid, 'task', thread, 'schedstat') ?? '', 10)
    if (nanoseconds >= 0) threads.set(thread, nanoseconds / 1e6)
  }
  return threads
}

export function listChildren(root: string, pid: number): number[] {
  const lists = listNumbers(root, pid, 'task').map((thread) => readKernelFile(root, pid, 'task', thread, 'children'))
  if (lists.some((list) => list !== null)) return (lists.join(' ').match(/\d+/g) ?? []).map(Number)
  // Some kernels have no `children` files, so check every process's parent.
  return listNumbers(root).filter((other) => readProcess(root, other)?.parent === pid)
}

/** The process's parent, grandparent, and so on. */
export function listAncestors(root: string, pid: number): number[] {
  const ancestors: number[] = []
  let parent = readProcess(root, pid)?.parent
  while (parent && !ancestors.includes(parent)) {
    ancestors.push(parent)
    parent = readProcess(root, parent)?.parent
  }
  return ancestors
}
