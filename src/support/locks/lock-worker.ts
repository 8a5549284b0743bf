// Locks are held in a worker thread, so that fake timers or a blocked test cannot stop their heartbeat.

import { rmSync, writeFileSync } from 'node:fs'
import { lock } from 'proper-lockfile'
import { sleep } from '../clock.ts'
import { codeOf } from '../errors.ts'
import { serveMethods } from '../threads/thread.ts'
import { freeIfOwnerDied, ownerFile } from './lock-owners.ts'

/** A lock whose heartbeat has been silent for this long belongs to a dead process. */
const STALE_MS = 10_000
const HEARTBEAT_MS = 1000
const POLL_MS = 40

const held: (() => Promise<void>)[] = []
let closing = false
let queue: Promise<unknown> = Promise.resolve()

async function tryLock(path: string, owner: string): Promise<boolean> {
  try {
    freeIfOwnerDied(path)
    // Losing the lock (the machine slept) must not end a measurement; an overlap shows as the `queued` warning.
    const release = await lock(path, { realpath: false, stale: STALE_MS, update: HEARTBEAT_MS, onCompromised() {} })
    held.push(async () => {
      rmSync(ownerFile(path, owner), { force: true })
      await release()
    })
    writeFileSync(ownerFile(path, owner), '')
    return true
  } catch (error) {
    if (codeOf(error) !== 'ELOCKED') throw error
    return false
  }
}

async function acquire(path: string, owner: string): Promise<void> {
  while (!closing && !(await tryLock(path, owner))) await sleep(POLL_MS * (0.5 + Math.random()))
}

const releaseAll = () => Promise.allSettled(held.splice(0).map((release) => release()))

function enqueue<T>(work: () => Promise<T>): Promise<T> {
  const done = queue.then(work)
  queue = done.catch(() => {})
  return done
}

const methods = {
  /** Releases all locks, then takes `paths` in sorted order, which prevents deadlock. */
  hold: ({ paths, owner }: { paths: string[]; owner: string }) =>
    enqueue(async () => {
      await releaseAll()
      for (const path of paths.toSorted()) await acquire(path, owner)
    }),
  /** Takes one more lock if it is free now. */
  tryHold: ({ path, owner }: { path: string; owner: string }) => enqueue(() => tryLock(path, owner)),
  async release(_: null): Promise<void> {
    closing = true
    await enqueue(releaseAll)
    closing = false
  },
}

export type LockMethods = typeof methods

serveMethods(methods)
