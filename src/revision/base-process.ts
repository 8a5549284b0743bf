import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import type { Socket } from 'node:net'
import { tmpdir } from 'node:os'
import { basename, join } from 'node:path'
import type { Session } from '../engine/session.ts'
import { redactEnvironment } from '../protocol/privacy/redact.ts'
import { formatMs } from '../result/format.ts'
import { setUnrefTimeout } from '../support/clock.ts'
import { InferenceBudgetError, messageOf } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { clip, plain } from '../support/text.ts'
import type { Rpc } from '../support/threads/rpc.ts'
import { type BaseMethods, connectSocket, type ParentMethods, SocketClosed } from './methods.ts'
import type { Supervised } from './supervised.ts'

/** How long the base's test hooks may run after the comparison has ended. */
const GRACE_MS = 10_000
/** The path of a Unix socket is limited to about 100 bytes. */
const LONGEST_TMPDIR = 60

const MISSING_FILES_REMEDY =
  'Its checkout has only what git has, the installed packages and the .env files: pass "base.build" for what is generated, and "base.share" for other ignored paths.'

/** The base crashed, hung or threw. `evidence` is its whole output or error message. */
class BaseFailure extends InferenceBudgetError {
  evidence = ''
}

/** Checks the shape, because `instanceof` is true for every `InferenceBudgetError`. */
export const isBaseFailure = (error: unknown): error is BaseFailure => isObject(error) && 'evidence' in error

/** The parent's handle on the process that runs the base's code. */
export class BaseProcess {
  /** The methods that the base can call during a run. */
  methods: Partial<ParentMethods> = { heartbeat: () => this.#onHeartbeat() }
  #title: string
  #silenceMs: number
  #runner: Supervised | undefined
  #socket: Socket | undefined
  #rpc: Rpc<BaseMethods> | undefined
  #onHeartbeat = () => {}
  #hangs = false

  /** `title` names the base in errors. `silenceMs` limits its start-up, and any period with no model call in flight. */
  constructor(title: string, silenceMs: number) {
    this.#title = title
    this.#silenceMs = silenceMs
  }

  #failure(what: string, evidence: string): BaseFailure {
    return Object.assign(new BaseFailure(`compare(): ${this.#title} ${what}`.trimEnd()), { evidence })
  }

  async #describeExit(when: string, remedy: string): Promise<never> {
    await this.#runner?.stop(GRACE_MS)
    throw this.#failure(`ended ${when}. ${remedy}\n${this.#runner?.outputExcerpt()}`, this.#runner?.output ?? '')
  }

  #unlessSilent<T>(answer: Promise<T>, what: string): Promise<T> {
    let cancel = () => {}
    return new Promise<T>((resolve, reject) => {
      this.#onHeartbeat = () => {
        cancel()
        cancel = setUnrefTimeout(Math.min(this.#silenceMs, 2 ** 31 - 1), () => {
          this.#hangs = true
          const remedy = 'If it hangs, race against another commit. If it is only slow, raise "base.timeoutMs".'
          reject(
            this.#failure(`${what} for ${formatMs(this.#silenceMs)}. ${remedy}\n${this.#runner?.outputExcerpt()}`, ''),
          )
        })
      }
      this.#onHeartbeat()
      answer.then(resolve, reject)
    }).finally(() => {
      cancel()
      this.#onHeartbeat = () => {}
    })
  }

  /** Starts the process, and resolves when its test has reached `compare()`. */
  async start(session: Session, launch: (socket: string) => Supervised): Promise<void> {
    const isWindows = process.platform === 'win32'
    const parent = isWindows || tmpdir().length < LONGEST_TMPDIR ? tmpdir() : '/tmp'
    const folder = mkdtempSync(join(parent, 'inference-budget-'))
    const path = isWindows ? `\\\\.\\pipe\\${basename(folder)}` : join(folder, 'race')
    const server = onDemand('node:net').createServer()
    try {
      await once(server.listen(path), 'listening')
      session.onEnd(() => this.#stop())
      this.#runner = launch(path)
      const connected = once(server, 'connection') as Promise<[Socket]>
      const arrived = Promise.race([connected, this.#runner.exited.then(() => [])])
      const [socket] = await this.#unlessSilent(arrived, 'has not reached the race')
      const remedy = `The test must get there when it is run alone. ${MISSING_FILES_REMEDY}`
      if (!socket) return await this.#describeExit('before its test reached the race', remedy)
      this.#socket = socket
      this.#rpc = connectSocket(socket, this.methods as ParentMethods)
    } finally {
      server.close()
      rmSync(folder, { recursive: true, force: true })
    }
  }

  ask: Rpc<BaseMethods>['call'] = (method, argument) => {
    const answer = (this.#rpc as Rpc<BaseMethods>).call(method, argument).catch((error: unknown) => {
      if (error instanceof SocketClosed) return this.#describeExit('in mid-race', 'Race against a commit that works.')
      const said = redactEnvironment(messageOf(error))
      throw this.#failure(`failed: ${plain(clip(said, 1000))}\n${MISSING_FILES_REMEDY}`, said)
    })
    return this.#unlessSilent(answer, 'has given no sign')
  }

  async #stop(): Promise<void> {
    this.#socket?.destroy()
    await this.#runner?.stop(this.#socket && !this.#hangs ? GRACE_MS : 0)
  }
}
