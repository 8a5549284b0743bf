import { mkdirSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fail, messageOf } from './errors.ts'
import { shortHash } from './json.ts'
import type { LockMethods } from './lock-worker.ts'
import { type Borrowed, borrowThread } from './spare-threads.ts'

const lockFolder = () => join(tmpdir(), `inference-budget-locks-${process.getuid?.() ?? 'user'}`)

/** Named locks shared by all of this user's processes on this machine. */
export class Locks {
  #thread: Borrowed<LockMethods> | undefined
  #names = new Set<string>()
  #held: Promise<void> = Promise.resolve()
  #released = false

  /** Waits until this holder has `names`, as well as those that it had. */
  hold(...names: string[]): Promise<void> {
    if (names.every((name) => this.#names.has(name))) return this.#held
    for (const name of names) this.#names.add(name)
    this.#held = this.#acquire([...this.#names])
    return this.#held
  }

  async #acquire(names: string[]): Promise<void> {
    // Its thread may serve another holder by now.
    if (this.#released) return
    const folder = lockFolder()
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 })
      this.#thread ??= borrowThread<LockMethods>('lock-worker')
      await this.#thread.call(
        'hold',
        names.map((name) => join(folder, shortHash(name))),
      )
    } catch (error) {
      fail(`Could not take a lock in ${folder}: ${messageOf(error)}. Point TMPDIR at a writable folder.`, error)
    }
  }

  async release(): Promise<void> {
    this.#released = true
    const thread = this.#thread
    await thread?.call('release', null).catch(() => {})
    await thread?.giveBack(async () => {})
  }
}
