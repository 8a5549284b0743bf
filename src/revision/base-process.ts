import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import type { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import type { Session } from '../engine/session.ts'
import { redactEnvironment } from '../protocol/privacy/redact.ts'
import { formatMs } from '../result/format.ts'
import { ifStillRunning } from '../support/clock.ts'
import { InferenceBudgetError, messageOf } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { clip, plain } from '../support/text.ts'
import { Channel, ChannelClosed } from './channel.ts'
import type { BaseMethods, ParentMethods } from './methods.ts'
import type { Supervised } from './supervised.ts'

/** For its hooks, once the race is over. */
const GRACE_MS = 10_000
/** A socket's path may be about 100 bytes long. */
const LONGEST_TMPDIR = 60

const REMEDY =
  'Its checkout has only what git has, the installed packages and the .env files: pass "base.build" for what is generated, and "base.share" for other ignored paths.'

/** The base broke. `evidence` is all that it said. */
class BaseFailure extends InferenceBudgetError {
  evidence = ''
}

/** `instanceof` holds for any of our errors. */
export const isBaseFailure = (error: unknown): error is BaseFailure => isObject(error) && 'evidence' in error

/** The process that runs the base's code, as its parent sees it. */
export class BaseProcess {
  /** What the base may ask for during a run. */
  methods: Partial<ParentMethods> = {}
  #title: string
  #silenceMs: number
  #runner: Supervised | undefined
  #channel: Channel<BaseMethods> | undefined
  #onSign = () => {}
  #hangs = false

  /** `title` is its name in errors. `silenceMs` is how long it may take to start, or go without a model call in flight. */
  constructor(title: string, silenceMs: number) {
    this.#title = title
    this.#silenceMs = silenceMs
  }

  #failure(what: string, evidence: string): BaseFailure {
    return Object.assign(new BaseFailure(`compare(): ${this.#title} ${what}`.trimEnd()), { evidence })
  }

  async #describeExit(when: string, remedy: string): Promise<never> {
    await this.#runner?.stop(GRACE_MS)
    throw this.#failure(`ended ${when}. ${remedy}\n${this.#runner?.lastWords()}`, this.#runner?.output ?? '')
  }

  #unlessSilent<T>(answer: Promise<T>, what: string): Promise<T> {
    let cancel = () => {}
    return new Promise<T>((resolve, reject) => {
      this.#onSign = () => {
        cancel()
        cancel = ifStillRunning(Math.min(this.#silenceMs, 2 ** 31 - 1), () => {
          this.#hangs = true
          const remedy = 'If it hangs, race against another commit. If it is only slow, raise "base.timeoutMs".'
          reject(this.#failure(`${what} for ${formatMs(this.#silenceMs)}. ${remedy}\n${this.#runner?.lastWords()}`, ''))
        })
      }
      this.#onSign()
      answer.then(resolve, reject)
    }).finally(() => {
      cancel()
      this.#onSign = () => {}
    })
  }

  /** Resolves once its test has reached the race. */
  async start(session: Session, launch: (socket: string) => Supervised): Promise<void> {
    const isWindows = process.platform === 'win32'
    const folder = mkdtempSync(
      join(isWindows || tmpdir().length < LONGEST_TMPDIR ? tmpdir() : '/tmp', 'inference-budget-'),
    )
    const path = isWindows ? `\\\\.\\pipe\\${basename(folder)}` : join(folder, 'race')
    const server = onDemand('node:net').createServer()
    try {
      await once(server.listen(path), 'listening')
      session.onEnd(() => this.#stop())
      this.#runner = launch(path)
      const connected = once(server, 'connection') as Promise<[Socket]>
      const arrived = Promise.race([connected, this.#runner.exited.then(() => [])])
      const [socket] = await this.#unlessSilent(arrived, 'has not reached the race')
      if (!socket)
        return await this.#describeExit(
          'before its test reached the race',
          `The test must get there when it is run alone. ${REMEDY}`,
        )
      this.#connect(socket)
    } finally {
      server.close()
      rmSync(folder, { recursive: true, force: true })
    }
  }

  #connect(socket: Socket): void {
    this.methods.beat = () => this.#onSign()
    this.#channel = new Channel(socket, this.methods as ParentMethods)
  }

  ask: Channel<BaseMethods>['call'] = (method, argument) => {
    const answer = (this.#channel as Channel<BaseMethods>).call(method, argument).catch((error: unknown) => {
      if (error instanceof ChannelClosed) return this.#describeExit('in mid-race', 'Race against a commit that works.')
      const said = redactEnvironment(messageOf(error))
      throw this.#failure(`failed: ${plain(clip(said, 1000))}\n${REMEDY}`, said)
    })
    return this.#unlessSilent(answer, 'has given no sign')
  }

  async #stop(): Promise<void> {
    this.#channel?.close()
    await this.#runner?.stop(this.#channel && !this.#hangs ? GRACE_MS : 0)
  }
}
