import { mkdirSync, readdirSync, realpathSync, statSync, utimesSync } from 'node:fs'
import { rm } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join, resolve } from 'node:path'
import type { Session } from '../engine/session.ts'
import { isoNow } from '../support/clock.ts'
import { env } from '../support/env.ts'
import { fail, messageOf } from '../support/errors.ts'
import { Locks } from '../support/locks/locks.ts'
import { plain } from '../support/text.ts'
import { Overlay } from './overlay.ts'
import { isInside } from './trees.ts'

const CACHE_LIMITS = { checkouts: 5, ms: 14 * 24 * 3600_000 }

/** Only folders that are named like this are ever removed. */
const SLOT_NAME = /^base-[0-9a-f]{12}-[0-9a-f]{12}$/

/** Inside the project, a module that the checkout lacks would be resolved from the working tree above it. */
function openCache(): string {
  const usual = () => join(env('XDG_CACHE_HOME') ?? join(homedir(), '.cache'), 'inference-budget')
  const folder = resolve(env('INFERENCE_BUDGET_CACHE') ?? usual())
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 })
    return realpathSync(folder)
  } catch (error) {
    const remedy = 'Point INFERENCE_BUDGET_CACHE at a writable folder outside the project.'
    return fail(plain(`compare(): cannot keep the base in ${folder}: ${messageOf(error)}. ${remedy}`), error)
  }
}

/** Removes the least recently used checkouts, and any secrets that a crash of the machine left in the others. */
async function prune(cache: string, locks: Locks): Promise<void> {
  const slots = readdirSync(cache)
    .filter((name) => SLOT_NAME.test(name))
    .map((name) => ({ name, usedMs: statSync(join(cache, name), { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
    .sort((a, b) => b.usedMs - a.usedMs)
  const newestMs = slots[0]?.usedMs ?? 0
  for (const [i, { name, usedMs }] of slots.entries()) {
    const isOld = i >= CACHE_LIMITS.checkouts || usedMs < newestMs - CACHE_LIMITS.ms
    const overlay = new Overlay(join(cache, name))
    if (!(isOld || overlay.isInPlace) || !(await locks.tryHold(name))) continue
    overlay.remove()
    if (!isOld) continue
    // Remove the marker first, so that a half-deleted checkout is never taken as complete.
    await rm(join(cache, name, READY_MARKER), { force: true })
    await rm(join(cache, name), { recursive: true, force: true })
  }
}

/** The marker file of a checkout that is complete, installed and built. */
export const READY_MARKER = 'ready'

/**
 * Locks a cache folder until the measurement ends, and returns its path. `recipe` is a hash of the install and build
 * options.
 */
export async function takeSlot(session: Session, root: string, commit: string, recipe: string): Promise<string> {
  const cache = openCache()
  if (isInside(root, cache))
    fail(
      `compare(): the cache ${plain(cache)} lies inside the repository. Point INFERENCE_BUDGET_CACHE at a folder outside it.`,
    )
  const name = `base-${commit.slice(0, 12)}-${recipe}`
  const locks = new Locks(cache)
  // A failed clean-up only wastes disk space.
  session.onEnd(() =>
    prune(cache, locks)
      .catch(() => {})
      .then(() => locks.release()),
  )
  await locks.hold(name)
  session.checkAborted()
  const slot = join(cache, name)
  mkdirSync(slot, { recursive: true })
  const nowS = Date.parse(isoNow()) / 1000
  utimesSync(slot, nowS, nowS)
  return slot
}
