import type { Endpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import type { Identity } from '../providers/provider.ts'
import { now, sleep } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { quote } from '../support/text.ts'
import { Caller, type Turn } from './caller.ts'
import { CallLog, type Measured, type Taken } from './log.ts'
import { type Plan, requestOf } from './plan.ts'
import type { Session } from './session.ts'

const WARMUP_TRIES = 3
const WARMUP_PAUSE_MS = 300
const UNLOAD_DEADLINE_MS = 30_000
const UNLOAD_POLL_MS = 20
/** The least that every API accepts. */
const BRIEF_TOKENS = 16

/** A model on its server while it is being measured: warming it, unloading it, and logging its calls. */
export class ModelUnderTest {
  readonly log: CallLog
  #session: Session
  #caller: Caller
  #identity: Partial<Identity> = {}
  #identifiedLoaded = false

  static async connect(session: Session, plan: Plan, endpoint: Endpoint): Promise<ModelUnderTest> {
    const caller = await Caller.connect(session.wire, plan, endpoint)
    if (plan.mode !== 'warm' && !caller.server.residency) {
      fail(
        `mode '${plan.mode}' needs a server that can unload the model, which this ${PROVIDERS[plan.provider].label} server cannot. Use mode 'warm', or the provider 'ollama', 'bankml' or 'llamacpp' (in router mode).`,
      )
    }
    return new ModelUnderTest(session, caller)
  }

  private constructor(session: Session, caller: Caller) {
    this.#session = session
    this.#caller = caller
    this.log = new CallLog(caller.plan, session.source === 'record')
  }

  /** Asking between calls is harmless only when one call is made at a time. */
  async #listed(): Promise<boolean | null> {
    const { plan, server } = this.#caller
    return plan.concurrency === 1 ? ((await server.residency?.isLoaded()) ?? null) : null
  }

  /** One unmeasured call that must succeed. Says whether it paid for a load. */
  async warmUp(): Promise<boolean> {
    for (let tries = 1; ; tries++) {
      const taken = await this.#caller.call({ run: 0, listed: await this.#listed() })
      const { failure } = taken.decoded
      if (!failure) return this.log.paidLoad(taken)
      if (tries === WARMUP_TRIES || failure.kind === 'timeout' || failure.kind === 'limit')
        await this.#caller.reject('The warm-up call', taken)
      await sleep(WARMUP_PAUSE_MS, this.#session.signal)
    }
  }

  /** One brief unmeasured call in the midst of a measurement, whose failure must not cost the samples so far. */
  async settle(): Promise<void> {
    const maxTokens = Math.min(BRIEF_TOKENS, this.#caller.plan.maxTokens)
    this.log.paidLoad(await this.#caller.call({ run: 0, listed: await this.#listed(), maxTokens }))
  }

  /** Unloads the model and waits until the server no longer lists it. */
  async #unload(): Promise<boolean | null> {
    const { plan, server } = this.#caller
    const patienceMs = Math.min(UNLOAD_DEADLINE_MS, plan.timeoutMs)
    const deadlineMs = now() + patienceMs
    await server.residency?.unload()
    for (;;) {
      const loaded = await this.#listed()
      if (!loaded) return loaded
      if (now() > deadlineMs) {
        fail(
          `${quote(plan.model)} was still loaded ${patienceMs} ms after the request to unload it, so no cold run can be made. Stop the other clients that are using it.`,
        )
      }
      await sleep(UNLOAD_POLL_MS, this.#session.signal)
    }
  }

  /** One call, not yet logged. */
  async take(turn: Turn): Promise<Taken> {
    const { mode } = this.#caller.plan
    const cold = mode === 'cold' || (mode === 'cold-then-warm' && turn.run === 1)
    const taken = await this.#caller.call({ ...turn, listed: await (cold ? this.#unload() : this.#listed()) })
    if (taken.decoded.answer && !this.#identifiedLoaded && this.#caller.plan.concurrency === 1) await this.identify()
    return taken
  }

  async run(n: number): Promise<Taken[]> {
    return [await this.take({ run: n })]
  }

  /** Asks who is answering while the model is loaded: later, the server may be gone, or hold another model. */
  async identify(): Promise<void> {
    this.#identity = await this.#caller.server.identity()
    this.#identifiedLoaded = true
  }

  /** Completes what the result needs, once the measured calls are over. */
  async conclude(): Promise<void> {
    // Cold calls alone do not show what a warm load time is, and they are verified against that.
    const timesLoads = this.log.calls.some(({ metrics }) => typeof metrics?.loadMs === 'number')
    if (this.#caller.plan.mode === 'cold' && timesLoads) await this.settle()
    if (!this.#identifiedLoaded) await this.identify()
  }

  finish(partial = false): Measured {
    const setup = { ...this.#caller.setup(), ...this.#identity, warmLoadMs: this.log.warmLoadMs }
    return this.log.finish(setup, requestOf(this.#caller.plan), this.log.calls.length, partial)
  }
}
