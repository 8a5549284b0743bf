import type { Driver, ReplayOutcome } from '../engine/driver.ts'
import type { Session } from '../engine/session.ts'
import type { Failure } from '../protocol/exchange.ts'
import { PROVIDERS } from '../providers/index.ts'
import type { ServerIdentity } from '../providers/provider.ts'
import { shouldBeCold } from '../result/build/cold.ts'
import type { Call } from '../result/call.ts'
import { formatDuration } from '../result/format.ts'
import type { Run } from '../result/run.ts'
import type { Setup } from '../result/setup.ts'
import type { Track } from '../store/recording.ts'
import { now, sleep } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import type { JsonObject } from '../support/json.ts'
import type { ModelRequest, RequestWriter } from '../workload/request-writer.ts'
import { type TokenScale, writeWords } from '../workload/sized-prompts.ts'
import type { DriverRun, ScheduledRun } from '../workload/workload.ts'
import { Caller } from './caller.ts'
import { describeLoad, type LoadPlan } from './load.ts'
import { pickRequest } from './plan.ts'

const WARMUP_TRIES = 3
const WARMUP_PAUSE_MS = 300
/** The lowest token limit that every API accepts. */
export const BRIEF_TOKENS = 16
/** At this concurrency, decoding would take CPU time from the timing worker, so it is deferred where possible. */
const MANY_STREAMS = 64

type ScheduledRequest = ScheduledRun<ModelRequest>

/** The context of a request that is one step of a sweep. */
export interface SweepStep {
  /** If true, a failed warm-up is reported in this step's result, and the sweep continues. */
  mayFail?: boolean
  /** State that the steps share, if they differ only in load or prompt length. */
  common?: { caller?: Caller; scale?: TokenScale }
}

/** A request's warm-ups are not recorded, because a replay does not repeat them. */
const unrecorded = ({ raw, ...call }: Call): Run => ({ number: 0, calls: [call] })

/** The lengths of the two calibration prompts. The longer fits in 2,048 tokens even at five tokens per word. */
const CALIBRATION_WORDS = [8, 264] as const

/** Finds the tokens per word and the fixed overhead of a call, from the server's token counts for two prompts. */
async function findScale(countTokens: (prompt: string) => Promise<number | null>): Promise<TokenScale> {
  const [few, many] = CALIBRATION_WORDS
  const short = await countTokens(writeWords('short', few))
  const long = short && (await countTokens(writeWords('long', many)))
  if (!short || !long || long <= short)
    return fail(
      `The workload asks for prompts of given lengths, but the server ${short ? 'counted no more tokens for a longer prompt' : 'sent no count of prompt tokens'}. Use a route that counts them, or a dataset().`,
    )
  const tokensPerWord = (long - short) / (many - few)
  return { tokensPerWord, fixedTokens: short - few * tokensPerWord }
}

/** Makes one call per run, to a model that is either kept loaded or unloaded first. */
export class RequestDriver implements Driver<ModelRequest> {
  #session: Session
  #plan: LoadPlan
  #writer: RequestWriter
  #step: SweepStep
  #failedWarmUp: Failure | undefined
  #connected: Caller | undefined
  #identity: Partial<ServerIdentity> | undefined
  #warmUpsInFlight = 0
  #timesLoads = false
  /** The timing worker's clock minus this thread's. */
  #clockOffsetMs = 0

  constructor(session: Session, plan: LoadPlan, writer: RequestWriter, step: SweepStep = {}) {
    this.#writer = writer
    this.#step = step
    this.#session = session
    this.#plan = plan
  }

  fingerprint(track?: Track): JsonObject {
    // A rate test chooses its own length, so a replay uses the recorded number of runs.
    return { ...pickRequest(this.#plan), ...(track && this.#plan.isRateTest && { runs: track.request.runs }) }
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
    const { rowSource, rate, isTimed, shard } = this.#plan
    if (common.caller) this.#connected = common.caller = common.caller.withPlan(this.#plan)
    if (rate || isTimed || shard) this.#clockOffsetMs = await this.#session.client.findClockOffset()
    if (!rowSource.has.lengths) return
    common.scale ??= await findScale(async (input) => {
      const { metrics } = await this.#callUntilAnswered({ input, maxTokens: BRIEF_TOKENS }, false)
      return metrics?.promptTokens ?? null
    })
    this.#writer.scale = common.scale
  }

  /** Whether the model is loaded. `null` under concurrency, where the extra request would disturb other calls. */
  async #listed(): Promise<boolean | null> {
    return this.#plan.concurrency === 1 ? ((await this.#caller.server.residency?.isLoaded()) ?? null) : null
  }

  /** Reads the server's identity while the model is loaded. Later the server may be down, or have another model. */
  async #identify(): Promise<void> {
    this.#identity ??= await this.#caller.server.identity()
  }

  async #callUntilAnswered(request: ModelRequest, mayFail: boolean): Promise<Call> {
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
        const message = `${failure.message.replace(/\.?$/, '.')} ${asked}`
        await this.#caller.reject('The warm-up call', { ...failure, message })
      }
      // A timer can fire a moment early.
      await sleep(Math.max(WARMUP_PAUSE_MS, waitMs + 2), this.#session.signal)
    }
  }

  async warmUp({ input }: ScheduledRequest): Promise<Run> {
    this.#warmUpsInFlight++
    const call = await this.#callUntilAnswered(input, this.#step.mayFail ?? false)
    this.#failedWarmUp ??= call.failure
    if (--this.#warmUpsInFlight === 0) await this.#identify()
    return unrecorded(call)
  }

  async settle({ input }: ScheduledRequest): Promise<Run> {
    const maxTokens = Math.min(BRIEF_TOKENS, input.maxTokens ?? this.#plan.maxTokens)
    return unrecorded(await this.#caller.call({ ...input, isWarmUp: true, listed: await this.#listed(), maxTokens }))
  }

  async run(scheduled: ScheduledRequest): Promise<DriverRun> {
    const { mode, concurrency, isRateTest, batches } = this.#plan
    const listed = await (shouldBeCold(mode, scheduled.run) ? this.#caller.unload() : this.#listed())
    const dueMs = scheduled.dueMs === undefined ? undefined : scheduled.dueMs + this.#clockOffsetMs
    const spec = { ...scheduled.input, isWarmUp: false, listed, dueMs }
    const mayWait = concurrency >= MANY_STREAMS && !isRateTest && !batches
    const undecoded = mayWait && (await this.#caller.callUndecoded(spec))
    if (undecoded) return { number: scheduled.run, calls: [], undecoded }
    const { answerText, ...call } = await this.#caller.call(spec)
    if (call.metrics && concurrency === 1) await this.#identify()
    this.#timesLoads ||= typeof call.metrics?.loadMs === 'number'
    return { number: scheduled.run, calls: [call], answerText }
  }

  async close(warmUp: ScheduledRequest): Promise<Run[]> {
    // Cold runs are verified against a warm load time, which takes one more call to measure.
    const runs = this.#plan.mode === 'cold' && this.#timesLoads ? [await this.settle(warmUp)] : []
    await this.#identify()
    return runs
  }

  setup(): Setup {
    const setup = { ...this.#caller.setup(), ...this.#identity, failedWarmUp: this.#failedWarmUp?.message }
    return describeLoad(setup, this.#plan, this.#clockOffsetMs)
  }

  /** There is no code to run: the fingerprint has already checked the whole request. */
  async replay(): Promise<ReplayOutcome> {
    return { notices: [], shape: null }
  }
}
