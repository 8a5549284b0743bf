import { mkdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fail, messageOf } from '../errors.ts'
import { shortHash } from '../json.ts'
import { onExit } from '../on-exit.ts'
import { type Borrowed, borrowThread } from '../threads/spare-threads.ts'
import { freeLock, makeOwner } from './lock-owners.ts'
import type { LockMethods } from './lock-worker.ts'

const usualFolder = () => join(tmpdir(), `inference-budget-locks-${process.getuid?.() ?? 'user'}`)

/** Named locks between all processes that use the same folder. The default folder is per user and machine. */
export class Locks {
  /** How many times the locks were released in order to wait for more. */
  waits = 0
  #folder: string
  #thread: Borrowed<LockMethods> | undefined
  #names = new Set<string>()
  #tries = new Map<string, Promise<boolean>>()
  #held: Promise<unknown> = Promise.resolve()
  #released = false
  #owner = makeOwner()
  #stopWatchingExit: (() => void) | undefined

  constructor(folder = usualFolder()) {
    this.#folder = folder
  }

  #path = (name: string) => join(this.#folder, shortHash(name))

  async #ask<T>(question: (thread: Borrowed<LockMethods>) => Promise<T>): Promise<T | undefined> {
    // After a release, the thread may belong to another `Locks`.
    if (this.#released) return undefined
    try {
      if (!this.#thread) mkdirSync(this.#folder, { recursive: true, mode: 0o700 })
      this.#stopWatchingExit ??= onExit(() => {
        for (const name of this.#names) freeLock(this.#path(name), this.#owner)
      })
      this.#thread ??= borrowThread<LockMethods>('lock-worker')
      return await question(this.#thread)
    } catch (error) {
      const remedy = this.#folder === usualFolder() ? 'Point TMPDIR at a writable folder.' : 'Check its permissions.'
      return fail(`Could not take a lock in ${this.#folder}: ${messageOf(error)}. ${remedy}`, error)
    }
  }

  /** Waits until it has `names` and all its earlier locks. With no names, it only starts the worker thread. */
  async hold(...names: string[]): Promise<void> {
    if (!this.#thread || names.some((name) => !this.#names.has(name))) {
      for (const name of names) this.#names.add(name)
      this.waits++
      this.#held = this.#ask((thread) =>
        thread.call('hold', { paths: [...this.#names].map(this.#path), owner: this.#owner }),
      )
    }
    await this.#held
  }

  /** Takes a lock if it is free now, and says whether this holder has it. */
  async tryHold(name: string): Promise<boolean> {
    if (this.#names.has(name)) return true
    const trying =
      this.#tries.get(name) ??
      this.#ask((thread) => thread.call('tryHold', { path: this.#path(name), owner: this.#owner })).then(Boolean)
    this.#tries.set(name, trying)
    const isHeld = await trying.finally(() => this.#tries.delete(name))
    if (isHeld) this.#names.add(name)
    return isHeld
  }

  async release(): Promise<void> {
    this.#released = true
    const thread = this.#thread
    await thread?.call('release', null).catch(() => {})
    this.#stopWatchingExit?.()
    await thread?.giveBack(async () => {})
  }
}
