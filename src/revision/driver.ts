import type { FunctionTurn } from '../app/driver.ts'
import type { Driver } from '../engine/driver.ts'
import type { Session } from '../engine/session.ts'
import type { Run } from '../result/run.ts'
import { mergeConditions, type Setup } from '../result/setup.ts'
import type { NameSteps } from '../steps/step-book.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import type { BaseProcess } from './base-process.ts'

/** Runs the app's function in the base's process. The parent keeps the locks, so the base never waits for one. */
export class RevisionDriver implements Driver<number | undefined> {
  #session: Session
  #base: BaseProcess
  #checkCode: () => Promise<void>
  #setup: Setup = mergeConditions([])
  #servers = new Set<string>()
  #hasRun = false

  /** `checkCode` throws if the base has loaded code from the working tree. */
  constructor(session: Session, base: BaseProcess, nameSteps: NameSteps, checkCode: () => Promise<void>) {
    this.#session = session
    this.#base = base
    this.#checkCode = checkCode
    base.methods.nameSteps = nameSteps
  }

  fingerprint(): JsonObject {
    return {}
  }

  async prepare(): Promise<string[]> {
    this.#setup = await this.#base.ask('prepare', null)
    return []
  }

  async run(turn: FunctionTurn): Promise<Run> {
    const attempt = await this.#session.locks.beginAttempt()
    for (const lockName of this.#servers) attempt.claim(lockName)
    this.#base.methods.isAlone = attempt.isAlone
    this.#base.methods.claim = (lockName) => {
      this.#servers.add(lockName)
      attempt.claim(lockName)
    }
    const { run, setup } = await this.#base.ask('run', turn)
    this.#setup = setup
    // The first run may have imported more modules.
    if (!this.#hasRun) await this.#checkCode()
    this.#hasRun = true
    if (run.app?.discarded) await attempt.waitForTurn()
    return run
  }

  warmUp = this.run
  settle = this.run

  async close(): Promise<Run[]> {
    const { amended, setup } = await this.#base.ask('close', null)
    this.#setup = setup
    await this.#checkCode()
    return amended
  }

  setup(): Setup {
    return this.#setup
  }

  replay(): never {
    return fail('A race is never recorded.')
  }
}
