// What Linux says of processes under /proc. Any of them may end between two reads, so a missing file is no error.

import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'

/** `stat` counts in these steps on every architecture that Node runs on. */
export const TICK_MS = 10

export interface Process {
  pid: number
  name: string
  parent: number
  /** With the pid, this tells a process from a later one that has its number. */
  startedAt: number
  /** The CPU time of its threads, also those that have ended. */
  ownMs: number
  /** The CPU time of the children that have ended and that it has waited for, and of theirs. */
  reapedMs: number
}

export function readText(...path: (string | number)[]): string | null {
  try {
    return readFileSync(join(...path.map(String)), 'utf8')
  } catch {
    return null
  }
}

/** The entries that are numbers: processes, threads or open files. */
export function listNumbers(...path: (string | number)[]): number[] {
  try {
    return readdirSync(join(...path.map(String)))
      .map(Number)
      .filter(Number.isInteger)
  } catch {
    return []
  }
}

export function readProcess(root: string, pid: number): Process | null {
  // The name may itself hold spaces and brackets, so it runs to the last bracket.
  const [, name, rest] = /^\d+ \((.*)\) (.*)/s.exec(readText(root, pid, 'stat') ?? '') ?? []
  if (name === undefined || rest === undefined) return null
  const fields = rest.split(' ')
  // Numbered as in proc(5).
  const field = (number: number) => Number(fields[number - 3])
  const [ownMs, reapedMs] = [(field(14) + field(15)) * TICK_MS, (field(16) + field(17)) * TICK_MS]
  const startedAt = field(22)
  return Number.isNaN(ownMs + reapedMs + startedAt) ? null : { pid, name, parent: field(4), startedAt, ownMs, reapedMs }
}

/** Each living thread's CPU time, to the nanosecond. It is empty on a kernel that does not keep these. */
export function readThreads(root: string, pid: number): Map<number, number> {
  const threads = new Map<number, number>()
  for (const thread of listNumbers(root, pid, 'task')) {
    const nanoseconds = Number.parseInt(readText(root, pid, 'task', thread, 'schedstat') ?? '', 10)
    if (nanoseconds >= 0) threads.set(thread, nanoseconds / 1e6)
  }
  return threads
}

export function listChildren(root: string, pid: number): number[] {
  const lists = listNumbers(root, pid, 'task').map((thread) => readText(root, pid, 'task', thread, 'children'))
  if (lists.some((list) => list !== null)) return (lists.join(' ').match(/\d+/g) ?? []).map(Number)
  // Some kernels have no such lists, and every process must be asked.
  return listNumbers(root).filter((other) => readProcess(root, other)?.parent === pid)
}

/** Its parent, that one's parent, and so on. */
export function listAncestors(root: string, pid: number): number[] {
  const ancestors: number[] = []
  let parent = readProcess(root, pid)?.parent
  while (parent && !ancestors.includes(parent)) {
    ancestors.push(parent)
    parent = readProcess(root, parent)?.parent
  }
  return ancestors
}
