import { URL } from 'node:url'
import { decodeAndRedact, finishLiveCall, type RedactedCall } from '../../engine/live-call.ts'
import type { Session } from '../../engine/session.ts'
import { generates } from '../../protocol/dialects/index.ts'
import { isSameModel } from '../../protocol/model-name.ts'
import { splitPrompt } from '../../protocol/prompt/prompt-text.ts'
import type { Endpoint } from '../../providers/endpoint.ts'
import type { Call, CallRole, RawCall } from '../../result/call.ts'
import { findStreamedAnswer } from '../../result/timeline.ts'
import type { Span } from '../../stats/spans.ts'
import type { RequestedCall } from '../../steps/requested-call.ts'
import type { CallToName, NameSteps } from '../../steps/step-book.ts'
import { fail } from '../../support/errors.ts'
import { plain, quote } from '../../support/text.ts'
import type { TimedResponse } from '../../transport/tap/stopwatch.ts'
import type { ObservePlan } from '../plan.ts'
import type { Returned } from '../returned.ts'
import { describeAsked, spanToAnswer, wasAborted } from './asked.ts'
import { findBackground, findHiddenEnd, wasClosed } from './attribution.ts'
import { type HedgeAttempt, isSuperseded } from './hedges.ts'
import { otherCallRecorder } from './other-calls.ts'
import { callEndpoint, fingerprintCall, type ModelCall, nameRoute } from './recognise.ts'
import type { CapturedCall } from './run-watcher.ts'
import { findLabel, stepKey } from './step-identity.ts'
import { Targets } from './targets.ts'

/** A call that has ended, before it is assigned to a step. */
interface EndedCall extends TimedResponse, Omit<CapturedCall, 'stopwatch'> {
  endpoint: Endpoint
  decoded: RedactedCall
}

interface RunCalls {
  calls: Call[]
  /** What each attempt asked for. */
  asked: RequestedCall[]
  /** When each chunk of the run's streamed answer arrived. */
  outputsMs: number[]
  /** When the run ended, if that was later than the function could tell. */
  hiddenEndMs: number | undefined
  /** The routes of the calls whose answers could not be read. */
  unreadable: string[]
}

function nameUnreadable({ request: { url, client } }: ModelCall, { voided, headers }: TimedResponse) {
  if (voided === 'unreadable') return `${nameRoute(url)} (compressed in an unknown way)`
  const leftRelay = voided && client === 'relay' && URL.canParse(headers.location ?? '')
  return leftRelay ? `${nameRoute(url)} (redirected past the relay; give "to" the final address)` : undefined
}

/** Turns a run's captured requests into calls, assigns each to a step, and collects the conditions. */
export class CallReader {
  readonly targets: Targets
  #session: Session
  #plan: ObservePlan
  #nameSteps: NameSteps
  /** If set, only this model's calls are samples. */
  #model: string | undefined
  #calledModels = new Set<string>()
  #usedLabels = new Set<string>()

  constructor(session: Session, plan: ObservePlan, nameSteps: NameSteps) {
    this.targets = new Targets(session.client.send, plan.timeoutMs)
    this.#session = session
    this.#plan = plan
    this.#nameSteps = nameSteps
    this.#model = plan.model
  }

  async #place(endedCalls: EndedCall[]): Promise<CallRole[]> {
    const signs = endedCalls.map(({ call, exchange, decoded }) => ({
      kind: call.dialect.kind,
      model: call.model,
      servedModel: decoded.answer?.model,
      ...splitPrompt(call.dialect.prompt(call.body)),
      span: [exchange.startMs, exchange.startMs + exchange.endMs] satisfies Span,
      failed: decoded.failure !== undefined,
      label: findLabel(this.#plan, call),
    }))
    for (const { label } of signs) if (label) this.#usedLabels.add(label)
    const steps = await this.#nameSteps(signs)
    const attempts = endedCalls.map((ended, i): HedgeAttempt => ({ ...ended, ...(signs[i] as CallToName) }))
    return attempts.map((attempt, i) => ({
      kind: attempt.kind,
      model: attempt.model ?? attempt.servedModel ?? null,
      step: steps[i] ?? '',
      key: stepKey(attempt),
      ...(isSuperseded(attempt, attempts) && { superseded: true }),
    }))
  }

  #isOfModel(model: string | null): boolean {
    return !this.#model || (model !== null && isSameModel(this.#model, model))
  }

  async #read(ended: EndedCall, place: CallRole, isMeasured: boolean): Promise<Call> {
    const { call, endpoint, decoded, exchange, answeredBy, serverCpuMs } = ended
    const { dialect, body } = call
    const sampled = generates(dialect) && this.#isOfModel(place.model)
    if (decoded.answer && answeredBy !== 'mock' && !this.#plan.fake && (sampled || !generates(dialect)))
      await this.targets.identify(call, endpoint, answeredBy === 'handlers')
    if (isMeasured) this.targets.note(call, endpoint, place, sampled)
    const others = otherCallRecorder(this.#session)
    const raw: RawCall = {
      listed: null,
      maxTokens: dialect.settings(body).maxTokens,
      readings: { ...this.targets.readings(call), ...(serverCpuMs !== undefined && { serverCpuMs }) },
      request:
        this.#session.recorder.source === 'record'
          ? fingerprintCall(others.asReplayed(call), this.#plan.normalize)
          : undefined,
      place,
      ignored: !sampled || undefined,
      exchange,
    }
    return finishLiveCall(raw, decoded, this.#plan, this.#session)
  }

  /** Every call must have ended. */
  async read(captured: CapturedCall[], returned: Returned, isMeasured: boolean): Promise<RunCalls> {
    const timed = await Promise.all(
      captured.map(async ({ stopwatch, ...one }) => ({ ...one, ...(await stopwatch.read()) })),
    )
    const endedCalls = timed
      .filter(({ voided }) => !voided)
      .map((one): EndedCall => {
        const endpoint = callEndpoint(one.call)
        const { dialect, body } = one.call
        return {
          ...one,
          endpoint,
          decoded: decodeAndRedact(one, otherCallRecorder(this.#session).protect(endpoint), dialect, body),
        }
      })
    const timedCalls = endedCalls.map(({ exchange, decoded }) => ({
      span: spanToAnswer(exchange, decoded.answer),
      streamed: exchange.streamed,
      wasClosed: wasClosed(exchange),
    }))
    const hiddenEndMs = findHiddenEnd(timedCalls, returned)
    const backgrounds = findBackground(timedCalls, hiddenEndMs ?? returned.endMs)
    const places = (await this.#place(endedCalls)).map((place, i) =>
      backgrounds[i]?.background ? { ...place, background: true } : place,
    )
    for (const { kind, model } of places) if (kind === 'generation' && model) this.#calledModels.add(model)
    if (this.#plan.sharesModel && this.#calledModels.size > 0 && !this.#hasCalledModel) this.#model = undefined

    const calls: Call[] = []
    for (const [i, one] of endedCalls.entries()) calls.push(await this.#read(one, places[i] as CallRole, isMeasured))
    const asked = endedCalls.map(({ call, wave, exchange, reusedConnection, decoded: { answer } }, i) =>
      describeAsked(call, places[i], answer, {
        wave,
        span: spanToAnswer(exchange, answer),
        aborted: wasAborted(exchange, answer),
        reusedConnection,
        ...backgrounds[i],
      }),
    )
    return {
      calls,
      asked,
      outputsMs: findStreamedAnswer(endedCalls.filter((_, i) => !backgrounds[i]?.background))?.outputsMs ?? [],
      hiddenEndMs,
      unreadable: timed.flatMap((one) => nameUnreadable(one.call, one) ?? []),
    }
  }

  get #hasCalledModel(): boolean {
    return [...this.#calledModels].some((model) => this.#isOfModel(model))
  }

  /** Fails if no call was to the model that the `model` option names. */
  checkModel(): void {
    if (!this.#model || this.#hasCalledModel || this.#plan.sharesModel) return
    const others = plain([...this.#calledModels].join(', ')) || 'embedding or rerank models, which select() can pick'
    fail(`The function made no call to ${quote(this.#model)}, only to ${others}. Correct the "model" option.`)
  }

  get unusedLabels(): string[] {
    return Object.keys(this.#plan.steps ?? {}).filter((label) => !this.#usedLabels.has(label))
  }
}
