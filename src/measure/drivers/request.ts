import { PROVIDERS } from '../../providers/index.ts'
import type { Identity } from '../../providers/provider.ts'
import type { Call } from '../../result/call.ts'
import { shouldBeCold } from '../../result/cold.ts'
import { formatDuration } from '../../result/format.ts'
import type { Run } from '../../result/run.ts'
import type { Setup } from '../../result/setup.ts'
import { now, sleep } from '../../support/clock.ts'
import { fail } from '../../support/errors.ts'
import type { JsonObject } from '../../support/json.ts'
import { poissonArrivals } from '../../workload/arrivals.ts'
import { rotation } from '../../workload/rotation.ts'
import type { Turn } from '../../workload/workload.ts'
import type { Stage } from '../conduct.ts'
import type { LanePlan } from '../lane.ts'
import { listInputs, type Plan, pickRequest } from '../plan.ts'
import type { Session } from '../session.ts'
import { Caller, type RequestInput } from './caller.ts'
import type { Driver, Replayed } from './driver.ts'
import { unload } from './unload.ts'

const WARMUP_TRIES = 3
const WARMUP_PAUSE_MS = 300
/** The least that every API accepts. */
const BRIEF_TOKENS = 16
/** Time for the first open-loop calls to reach the worker before they are due. */
const SCHEDULE_LEAD_MS = 50

type RequestTurn = Turn<RequestInput>

/** Our own warm-ups are in no recording, since a replay has no need to repeat them. */
const unrecorded = ({ raw, ...call }: Call): Run => ({ number: 0, calls: [call] })

/** Runs a request: each run is one call, to a model that is kept warm or made cold. */
class RequestDriver implements Driver<RequestInput> {
  #session: Session
  #plan: Plan
  #connected: Caller | undefined
  #identity: Partial<Identity> | undefined
  #warmUpsInFlight = 0
  #timesLoads = false
  /** When the first open-loop call is due, on the timing worker's clock. */
  #firstDueMs: Promise<number> | undefined

  constructor(session: Session, plan: Plan) {
    this.#session = session
    this.#plan = plan
  }

  fingerprint(): JsonObject {
    return pickRequest(this.#plan)
  }

  get #caller(): Caller {
    return this.#connected ?? fail('The driver was not prepared.')
  }

  async prepare(): Promise<string[]> {
    const { mode, provider } = this.#plan
    this.#connected = await Caller.connect(this.#session, this.#plan)
    if (mode !== 'warm' && !this.#connected.server.residency?.unload) {
      fail(
        `mode '${mode}' needs a server that can unload the model, which this ${PROVIDERS[provider].label} server cannot. Use mode 'warm', or the provider 'ollama', 'bankml' or 'llamacpp' (in router mode).`,
      )
    }
    return [this.#connected.endpoint.lockName]
  }

  /** Asking between calls is harmless only when one call is made at a time. */
  async #listed(): Promise<boolean | null> {
    return this.#plan.concurrency === 1 ? ((await this.#caller.server.residency?.isLoaded()) ?? null) : null
  }

  /** Asks who is answering while the model is loaded: later, the server may be gone, or hold another model. */
  async #identify(): Promise<void> {
    this.#identity ??= await this.#caller.server.identity()
  }

  async #callUntilAnswered(input: RequestInput): Promise<Call> {
    for (let tries = 1; ; tries++) {
      const call = await this.#caller.call({ input, isWarmUp: true, listed: await this.#listed() })
      const { failure } = call
      if (!failure) return call
      if (tries === WARMUP_TRIES || failure.kind === 'timeout' || failure.kind === 'limit')
        await this.#caller.reject('The warm-up call', failure)
      const waitMs = this.#caller.readyAtMs - now()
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
    const call = await this.#callUntilAnswered(input)
    if (--this.#warmUpsInFlight === 0) await this.#identify()
    return unrecorded(call)
  }

  async settle({ input }: RequestTurn): Promise<Run> {
    const maxTokens = Math.min(BRIEF_TOKENS, this.#plan.maxTokens)
    return unrecorded(await this.#caller.call({ input, isWarmUp: true, listed: await this.#listed(), maxTokens }))
  }

  async #onWorkerClock(afterFirstMs: number | undefined): Promise<number | undefined> {
    if (afterFirstMs === undefined) return undefined
    this.#firstDueMs ??= this.#session.wire.now().then((nowMs) => nowMs + SCHEDULE_LEAD_MS)
    return (await this.#firstDueMs) + afterFirstMs
  }

  async run(turn: RequestTurn): Promise<Run> {
    const { mode, concurrency } = this.#plan
    const listed = await (shouldBeCold(mode, turn.run) ? unload(this.#caller, this.#session.signal) : this.#listed())
    const dueMs = await this.#onWorkerClock(turn.dueMs)
    const call = await this.#caller.call({ input: turn.input, isWarmUp: false, listed, dueMs })
    if (call.metrics && concurrency === 1) await this.#identify()
    this.#timesLoads ||= typeof call.metrics?.loadMs === 'number'
    return { number: turn.run, calls: [call] }
  }

  async close(spare: RequestTurn): Promise<Run[]> {
    // Cold calls alone do not show what a warm load time is, and they are verified against that.
    const runs = this.#plan.mode === 'cold' && this.#timesLoads ? [await this.settle(spare)] : []
    await this.#identify()
    return runs
  }

  setup(): Setup {
    return { ...this.#caller.setup(), ...this.#identity }
  }

  /** The fingerprint says all there is to say of a request. */
  async replay(): Promise<Replayed> {
    return { notices: [], shape: null }
  }
}

/** `length` is the number of runs, where that is not the plan's own. */
export function requestLane(session: Session, plan: Plan, length = plan.runs): LanePlan<RequestInput> {
  const { prompt, messages, rate, seed } = plan
  const arrivals = rate ? poissonArrivals(rate, seed ?? 0) : undefined
  const workload = rotation({ inputs: listInputs(plan), length, arrivals, fingerprint: { prompt, messages, rate } })
  return { driver: new RequestDriver(session, plan), workload, options: plan }
}

/** Open-loop load warms up on one stream, since its `concurrency` is only a cap. */
export const requestStage = (session: Session, plan: Plan, label?: string): Stage => ({
  lanes: [{ ...requestLane(session, plan), label }],
  streams: plan.concurrency,
  warmUpStreams: plan.rate ? 1 : plan.concurrency,
})
