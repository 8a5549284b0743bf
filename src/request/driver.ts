import type { Driver, Replayed } from '../engine/driver.ts'
import type { Session } from '../engine/session.ts'
import type { Failure } from '../protocol/exchange.ts'
import { PROVIDERS } from '../providers/index.ts'
import type { Identity } from '../providers/provider.ts'
import { shouldBeCold } from '../result/build/cold.ts'
import type { Call } from '../result/call.ts'
import { formatDuration } from '../result/format.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { Track } from '../store/recording.ts'
import { now, sleep } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import type { Request, Writer } from '../workload/request.ts'
import type { Scale } from '../workload/ruler.ts'
import type { Made, Turn } from '../workload/workload.ts'
import { findScale } from './calibration.ts'
import { Caller } from './caller.ts'
import type { Load } from './load.ts'
import { describeLoad } from './load-conditions.ts'
import { pickRequest } from './plan.ts'
import { unload } from './unload.ts'

const WARMUP_TRIES = 3
const WARMUP_PAUSE_MS = 300
/** The least that every API accepts. */
const BRIEF_TOKENS = 16
/** From here on, decoding takes the CPU that the timing needs. A hold and a batch are judged as they go, and cannot wait. */
const MANY_STREAMS = 64

type RequestTurn = Turn<Request>

/** A request's place in a sweep. */
export interface Step {
  /** A warm-up that fails is a finding about this step, and the sweep goes on. */
  mayFail?: boolean
  /** What the steps have in common, where they differ only in their load or their lengths. */
  common?: { caller?: Caller; scale?: Scale }
}

/** Our own warm-ups are in no recording, since a replay has no need to repeat them. */
const unrecorded = ({ raw, ...call }: Call): Run => ({ number: 0, calls: [call] })

/** Runs a request: each run is one call, to a model that is kept warm or made cold. */
export class RequestDriver implements Driver<Request> {
  #session: Session
  #plan: Load
  #writer: Writer
  #step: Step
  #failedWarmUp: Failure | undefined
  #connected: Caller | undefined
  #identity: Partial<Identity> | undefined
  #warmUpsInFlight = 0
  #timesLoads = false
  /** The timing worker's clock less this thread's. */
  #clockOffsetMs = 0

  constructor(session: Session, plan: Load, writer: Writer, step: Step = {}) {
    this.#writer = writer
    this.#step = step
    this.#session = session
    this.#plan = plan
  }

  fingerprint(track?: Track): JsonObject {
    // A hold is as long as it turns out to be.
    return { ...pickRequest(this.#plan), ...(track && this.#plan.isHeld && { runs: track.request.runs }) }
  }

  get #caller(): Caller {
    return this.#connected ?? fail('The driver was not prepared.')
  }

  async prepare(): Promise<string[]> {
    const { mode, provider } = this.#plan
    const { common = {} } = this.#step
    common.caller ??= await Caller.connect(this.#session, this.#plan)
    this.#connected = common.caller
    if (mode !== 'warm' && !this.#connected.server.residency?.unload) {
      fail(
        `mode '${mode}' needs a server that can unload the model, which this ${PROVIDERS[provider].label} server cannot. Use mode 'warm', or the provider 'ollama', 'bankml' or 'llamacpp' (in router mode).`,
      )
    }
    return [this.#connected.endpoint.lockName]
  }

  async calibrate(): Promise<void> {
    const { common = {} } = this.#step
    const { material, rate, isTimed, shard } = this.#plan
    if (common.caller) this.#connected = common.caller = common.caller.goOnWith(this.#plan)
    if (rate || isTimed || shard) this.#clockOffsetMs = await this.#session.wire.findClockOffset()
    if (!material.has.lengths) return
    common.scale ??= await findScale(async (input) => {
      const { metrics } = await this.#callUntilAnswered({ input, maxTokens: BRIEF_TOKENS }, false)
      return metrics?.promptTokens ?? null
    })
    this.#writer.scale = common.scale
  }

  /** Asking between calls is harmless only when one call is made at a time. */
  async #listed(): Promise<boolean | null> {
    return this.#plan.concurrency === 1 ? ((await this.#caller.server.residency?.isLoaded()) ?? null) : null
  }

  /** Asks who is answering while the model is loaded: later, the server may be gone, or hold another model. */
  async #identify(): Promise<void> {
    this.#identity ??= await this.#caller.server.identity()
  }

  async #callUntilAnswered(request: Request, mayFail: boolean): Promise<Call> {
    for (let tries = 1; ; tries++) {
      const call = await this.#caller.call({ ...request, isWarmUp: true, listed: await this.#listed() })
      const { failure } = call
      if (!failure) return call
      const isLast = tries === WARMUP_TRIES || failure.kind === 'timeout' || failure.kind === 'limit'
      const waitMs = this.#caller.readyAtMs - now()
      if (mayFail && (isLast || waitMs > this.#plan.timeoutMs)) return call
      if (isLast) await this.#caller.reject('The warm-up call', failure)
      if (waitMs > this.#plan.timeoutMs) {
        const asked = `It asks for a wait of ${formatDuration(waitMs)}, which is longer than timeoutMs.`
        await this.#caller.reject('The warm-up call', {
          ...failure,
          message: `${failure.message.replace(/\.?$/, '.')} ${asked}`,
        })
      }
      // A timer can fire a moment early.
      await sleep(Math.max(WARMUP_PAUSE_MS, waitMs + 2), this.#session.signal)
    }
  }

  async warmUp({ input }: RequestTurn): Promise<Run> {
    this.#warmUpsInFlight++
    const call = await this.#callUntilAnswered(input, this.#step.mayFail ?? false)
    this.#failedWarmUp ??= call.failure
    if (--this.#warmUpsInFlight === 0) await this.#identify()
    return unrecorded(call)
  }

  async settle({ input }: RequestTurn): Promise<Run> {
    const maxTokens = Math.min(BRIEF_TOKENS, input.maxTokens ?? this.#plan.maxTokens)
    return unrecorded(await this.#caller.call({ ...input, isWarmUp: true, listed: await this.#listed(), maxTokens }))
  }

  async run(turn: RequestTurn): Promise<Made> {
    const { mode, concurrency, isHeld, batches } = this.#plan
    const listed = await (shouldBeCold(mode, turn.run) ? unload(this.#caller, this.#session.signal) : this.#listed())
    const dueMs = turn.dueMs === undefined ? undefined : turn.dueMs + this.#clockOffsetMs
    const order = { ...turn.input, isWarmUp: false, listed, dueMs }
    const mayWait = concurrency >= MANY_STREAMS && !isHeld && !batches
    const unread = mayWait && (await this.#caller.callUnread(order))
    if (unread) return { number: turn.run, calls: [], unread }
    const { said, ...call } = await this.#caller.call(order)
    if (call.metrics && concurrency === 1) await this.#identify()
    this.#timesLoads ||= typeof call.metrics?.loadMs === 'number'
    return { number: turn.run, calls: [call], said }
  }

  async close(spare: RequestTurn): Promise<Run[]> {
    // Cold calls alone do not show what a warm load time is, and they are verified against that.
    const runs = this.#plan.mode === 'cold' && this.#timesLoads ? [await this.settle(spare)] : []
    await this.#identify()
    return runs
  }

  setup(): Setup {
    const setup = { ...this.#caller.setup(), ...this.#identity, failedWarmUp: this.#failedWarmUp?.message }
    return describeLoad(setup, this.#plan, this.#clockOffsetMs)
  }

  /** The fingerprint says all there is to say of a request. */
  async replay(): Promise<Replayed> {
    return { notices: [], shape: null }
  }
}
