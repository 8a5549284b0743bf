import { decode } from '../providers/decode.ts'
import { ollamaName } from '../providers/ollama-host.ts'
import { cachePrefix, promptOf, settingsOf, withPrefix } from '../providers/request-body.ts'
import { CallLog, type Measured, type Taken } from '../run/log.ts'
import type { Session } from '../run/session.ts'
import { isoNow } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { unseeded } from '../support/random.ts'
import { plain, quote } from '../support/text.ts'
import { type ObservePlan, observedRequestOf } from './plan.ts'
import { fingerprintOfCall, type ModelCall, onModelCalls } from './recognise.ts'
import { type Relayed, relay } from './relay.ts'
import { watch } from './tap.ts'
import { sendThrough, Targets } from './targets.ts'

const NO_CALL = `The function made no model call that could be seen. What is watched: POST requests through the global fetch to /api/generate, /api/chat, /chat/completions, /responses or /v1/messages, made before the function's promise settles.
Clients keep the fetch that they find when they are constructed, so the tap must be there first: use the inferenceBudget() plugin in Vitest, or add 'inference-budget/jest' to setupFilesAfterEnv in Jest. Elsewhere, construct the client inside the function. Clients on node:http, axios or their own fetch cannot be seen.`

interface InFlight {
  call: ModelCall
  forward: typeof fetch
  ended: Relayed['ended']
}

/** An app's function while it is being measured. */
export class Observer {
  readonly log: CallLog
  #session: Session
  #fn: () => unknown
  #plan: ObservePlan
  #targets = new Targets()
  #invocations = 0
  #runs = 0
  #startedAt = isoNow()

  constructor(session: Session, fn: () => unknown, plan: ObservePlan) {
    this.#session = session
    this.#fn = fn
    this.#plan = plan
    this.log = new CallLog(plan, session.source === 'record')
  }

  async #forward(call: ModelCall, forward: typeof fetch): Promise<InFlight & Relayed> {
    const { promptCache, timeoutMs } = this.#plan
    await this.#session.takeTurn(call.endpoint.lockName)
    const prefixed =
      promptCache === 'miss' && withPrefix(call.body, cachePrefix(unseeded()), this.#targets.builtInSystem(call))
    const body = prefixed ? JSON.stringify(prefixed) : undefined
    return { call, forward, ...relay(call, forward, { body, timeoutMs, signal: this.#session.signal }) }
  }

  /** Calls the function once, and gives its calls in the order in which it made them. Run 0 is a warm-up. */
  async run(run: number): Promise<Taken[]> {
    if (this.#session.signal.aborted) throw this.#session.signal.reason
    const invocation = ++this.#invocations
    const started: Promise<InFlight>[] = []
    const watcher = onModelCalls(async (call, forward) => {
      const forwarded = this.#forward(call, forward)
      started.push(forwarded)
      return (await forwarded).response
    })
    await watch(watcher, this.#fn)

    // The app may have stopped reading, or not have waited at all. The next run starts only on an idle server.
    const finished = await Promise.all(
      started.map((flight) => flight.then(async (call) => ({ ...call, ...(await call.ended) }))),
    )
    const { model, timeoutMs } = this.#plan
    const taken: Taken[] = []
    for (const { call, forward, exchange, answeredBy } of finished) {
      const decoded = decode(exchange, call.endpoint.redact)
      const wanted = !model || ollamaName(model) === ollamaName(call.model)
      if (wanted && decoded.answer && answeredBy !== 'mock') {
        await this.#targets.identify(
          call,
          answeredBy === 'network' ? this.#session.wire.send : sendThrough(forward),
          timeoutMs,
        )
      }
      if (wanted && run > 0) this.#targets.note(call)
      const noted = { run, listed: null, energyJ: null, maxTokens: settingsOf(call.body).maxTokens }
      const raw = {
        ...noted,
        request: fingerprintOfCall(call),
        invocation,
        ...((!wanted || run === 0) && { unmeasured: true }),
        exchange,
      }
      taken.push({ raw, decoded, prompt: promptOf(call.body) })
    }
    if (invocation === 1 && finished.length === 0) fail(NO_CALL)
    if (invocation === 1 && model && !finished.some(({ call }) => ollamaName(call.model) === ollamaName(model))) {
      fail(
        `The function made no call to ${quote(model)}, only to ${plain([...new Set(finished.map(({ call }) => call.model))].join(', '))}. Correct the "model" option.`,
      )
    }
    this.#runs = Math.max(this.#runs, run)
    return taken
  }

  /** Says whether a call paid for a load. */
  async warmUp(): Promise<boolean> {
    const calls = await this.run(0)
    for (const call of calls) this.log.add(call)
    return calls.filter((call) => this.log.paidLoad(call)).length > 0
  }

  async settle(): Promise<void> {
    await this.warmUp()
  }

  async conclude(): Promise<void> {
    if (this.log.calls.length > 0) return
    fail(
      'The function called the model while warming up, and in no measured run. If it caches its answers, clear the cache inside the function.',
    )
  }

  finish(partial = false): Measured {
    const { warmup, promptCache = 'allow' } = this.#plan
    const setup = {
      ...this.#targets.setup(),
      mode: warmup > 0 ? ('warm' as const) : null,
      concurrency: 1,
      promptCache,
      cachePrefix: promptCache === 'miss',
      measuredAt: this.#startedAt,
      warmLoadMs: this.log.warmLoadMs,
    }
    return this.log.finish(setup, observedRequestOf(this.#plan), this.#runs, partial)
  }
}
