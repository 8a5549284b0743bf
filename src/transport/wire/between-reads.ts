// A read is timestamped only when the event loop reaches it, so any other work in the timing worker makes it late.

import { now } from '../../support/clock.ts'

/** How long to work before the event loop checks the sockets again. */
const SLICE_MS = 0.1
/** After a long turn of the event loop, the slice is this share of it, so that a flood of reads cannot starve the tasks. */
const SLICE_SHARE = 0.1

const tasks = new Set<() => void>()
let isScheduled = false

function runSlice(scheduledMs: number): void {
  const endMs = now() + Math.max(SLICE_MS, SLICE_SHARE * (now() - scheduledMs))
  for (const task of tasks) {
    tasks.delete(task)
    task()
    if (now() > endMs) break
  }
  isScheduled = tasks.size > 0
  if (isScheduled) setImmediate(runSlice, now())
}

/** Runs a task once the reads that are ready have been timestamped. Tasks run in order. One that is waiting runs once. */
export function betweenReads(task: () => void): void {
  tasks.add(task)
  if (!isScheduled) setImmediate(runSlice, now())
  isScheduled = true
}
