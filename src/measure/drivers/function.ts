import { cachePrefix } from '../../protocol/cache-prefix.ts'
import { decode } from '../../protocol/decode.ts'
import { isSameModel } from '../../protocol/model-name.ts'
import type { Call } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import type { Setup } from '../../result/setup.ts'
import type { Track } from '../../store/recording.ts'
import { isoNow } from '../../support/clock.ts'
import { fail } from '../../support/errors.ts'
import type { JsonObject } from '../../support/json.ts'
import { unseeded } from '../../support/random.ts'
import { plain, quote } from '../../support/text.ts'
import { type Relayed, relay } from '../../transport/tap/relay.ts'
import { watch } from '../../transport/tap/tap.ts'
import { rotation } from '../../workload/rotation.ts'
import type { Turn } from '../../workload/workload.ts'
import type { LanePlan } from '../lane.ts'
import type { ObservePlan } from '../observe-plan.ts'
import type { Session } from '../session.ts'
import type { Driver } from './driver.ts'
import { replayRun } from './function-replay.ts'
import { fingerprintOfCall, type ModelCall, onModelCalls } from './recognise.ts'
import { takeCall } from './take-call.ts'
import { sendThrough, Targets } from './targets.ts'

const NO_CALL = `The function made no model call that could be seen. What is watched: POST requests through the global fetch to /api/generate, /api/chat, /chat/completions, /responses or /v1/messages, made before the function's promise settles.
Clients keep the fetch that they find when they are constructed, so the tap must be there first: use the inferenceBudget() plugin in Vitest, or add 'inference-budget/jest' to setupFilesAfterEnv in Jest. Elsewhere, construct the client inside the function. Clients on node:http, axios or their own fetch cannot be seen.`

interface InFlight {
  call: ModelCall
  forward: typeof fetch
  ended: Relayed['ended']
}

/** Runs an app's function: each run is one call of it, with the model calls that it makes. */
class FunctionDriver implements Driver<undefined> {
  readonly fingerprint: JsonObject
  #session: Session
  #fn: () => unknown
  #plan: ObservePlan
  #targets = new Targets()
  #isFirstRun = true
  #measuredCall = false
  #startedAt = isoNow()

  constructor(session: Session, fn: () => unknown, plan: ObservePlan) {
    const { runs, model, promptCache } = plan
    this.fingerprint = { runs, model, promptCache }
    this.#session = session
    this.#fn = fn
    this.#plan = plan
  }

  /** The server is unknown until it is called. */
  async prepare(): Promise<string[]> {
    return []
  }

  async #forward(call: ModelCall, forward: typeof fetch): Promise<InFlight & Relayed> {
    const { promptCache, timeoutMs } = this.#plan
    await this.#session.takeTurn(call.endpoint.lockName)
    const prefixed =
      promptCache === 'miss' &&
      call.dialect.withPrefix(call.body, cachePrefix(unseeded()), this.#targets.builtInSystem(call))
    const body = prefixed ? JSON.stringify(prefixed) : undefined
    return { call, forward, ...relay(call, forward, { body, timeoutMs, signal: this.#session.signal }) }
  }

  async #take({ call, forward, ended }: InFlight, isMeasured: boolean): Promise<Call> {
    const { exchange, answeredBy } = await ended
    const { model, timeoutMs } = this.#plan
    const { dialect, body } = call
    const decoded = decode(exchange, call.endpoint.redact)
    const wanted = !model || isSameModel(model, call.model)
    if (wanted && decoded.answer && answeredBy !== 'mock') {
      const send = answeredBy === 'network' ? this.#session.wire.send : sendThrough(forward)
      await this.#targets.identify(call, send, timeoutMs)
    }
    if (wanted && isMeasured) this.#targets.note(call)
    this.#measuredCall ||= wanted && isMeasured
    const { maxTokens } = dialect.settings(body)
    const raw = {
      listed: null,
      maxTokens,
      readings: {},
      request: fingerprintOfCall(call),
      ignored: !wanted || undefined,
      exchange,
    }
    return takeCall(raw, decoded, dialect.prompt(body), this.#plan, this.#session)
  }

  #checkFirstRun(models: string[]): void {
    const { model } = this.#plan
    if (models.length === 0) fail(NO_CALL)
    if (model && !models.some((called) => isSameModel(called, model))) {
      fail(
        `The function made no call to ${quote(model)}, only to ${plain([...new Set(models)].join(', '))}. Correct the "model" option.`,
      )
    }
  }

  async run({ run: number }: Turn<undefined>): Promise<Run> {
    this.#session.checkAborted()
    const started: Promise<InFlight>[] = []
    const watcher = onModelCalls(async (call, forward) => {
      const forwarded = this.#forward(call, forward)
      started.push(forwarded)
      return (await forwarded).response
    })
    await watch(watcher, this.#fn)

    // The app may have stopped reading, or not have waited at all. The next run starts only on an idle server.
    const flights = await Promise.all(started)
    await Promise.all(flights.map(({ ended }) => ended))
    const calls: Call[] = []
    for (const flight of flights) calls.push(await this.#take(flight, number > 0))
    if (this.#isFirstRun) this.#checkFirstRun(flights.map(({ call }) => call.model))
    this.#isFirstRun = false
    return { number, calls }
  }

  warmUp = this.run
  settle = this.run

  async close(): Promise<Run[]> {
    if (this.#measuredCall) return []
    return fail(
      'The function called the model while warming up, and in no measured run. If it caches its answers, clear the cache inside the function.',
    )
  }

  setup(): Setup {
    const { warmup, promptCache = 'allow' } = this.#plan
    return {
      ...this.#targets.setup(),
      mode: warmup > 0 ? 'warm' : null,
      concurrency: 1,
      promptCache,
      cachePrefix: promptCache === 'miss',
      measuredAt: this.#startedAt,
    }
  }

  async replay({ runs }: Track): Promise<void> {
    for (const run of runs) {
      this.#session.checkAborted()
      await replayRun(this.#fn, run, this.#session.recorder)
    }
  }
}

/** `length` is the number of runs, where that is not the plan's own. */
export const functionLane = (
  session: Session,
  fn: () => unknown,
  plan: ObservePlan,
  length = plan.runs,
): LanePlan<undefined> => ({
  driver: new FunctionDriver(session, fn, plan),
  workload: rotation({ inputs: [undefined], length, fingerprint: {} }),
  options: plan,
})
