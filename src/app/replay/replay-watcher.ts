import { decode } from '../../protocol/decode.ts'
import { isNewerRoute } from '../../protocol/other-routes.ts'
import { changedFields, type Fingerprint } from '../../protocol/prompt/fingerprint.ts'
import { isLoopback } from '../../providers/proxy.ts'
import type { RawCall } from '../../result/call.ts'
import type { OtherCall, Run } from '../../result/run.ts'
import type { Setup } from '../../result/setup.ts'
import type { RequestedCall } from '../../steps/requested-call.ts'
import { count, plain, quote } from '../../support/text.ts'
import { type Canned, cannedRefusal } from '../../transport/tap/canned.ts'
import type { AppRequest, Handling, Watcher } from '../../transport/tap/watcher.ts'
import { describeAsked } from '../capture/asked.ts'
import { findBackground, wasClosed } from '../capture/attribution.ts'
import { fingerprintOther, isAlsoRecorded, nameOtherCall } from '../capture/other-calls.ts'
import { ParallelGroups } from '../capture/parallel-groups.ts'
import { classifyRoute, fingerprintCall, type ModelCall, nameRoute, recogniseCall } from '../capture/recognise.ts'
import { isOnRoute, nameUnknownRoute } from '../capture/unknown-routes.ts'
import type { ObservePlan } from '../plan.ts'
import { RunWindow } from '../run-window.ts'
import { couldRecord } from './old-recordings.ts'
import type { AnswerSchedule } from './replay-order.ts'
import { StepMatcher, type StepMemory } from './step-matcher.ts'

/** The mismatch itself is thrown later, even if the app swallows this error. */
const NOT_RECORDED = cannedRefusal('This request is not in the recording.')

/** A late call gets no response at all, because an error could reach the test as an unhandled rejection. */
const UNANSWERED: Canned = { ...NOT_RECORDED, whenDue: () => new Promise(() => {}) }

/** What the runs of one replay share. */
export interface ReplayScope {
  plan: ObservePlan
  capture: Setup['capture']
  /** The routes of the model calls that the recording names as unseen. */
  unseenRoutes: string[]
  /** Collects the routes of the calls that were sent to their servers, because an old recording could not hold them. */
  live: Set<string>
  /** Set under `match: 'step'`. */
  steps: StepMemory | undefined
}

/** Removes and returns the recorded call that matches either fingerprint, or else returns the nearest one. */
function takeMatch<C extends { request?: Fingerprint }>(waiting: C[], ...forms: [Fingerprint, Fingerprint]) {
  const compared = waiting.map((call) => ({ call, changes: changedFields(call.request ?? {}, ...forms) }))
  const [nearest] = compared.sort((a, b) => a.changes.length - b.changes.length)
  if (nearest?.changes.length !== 0) return { nearest }
  waiting.splice(waiting.indexOf(nearest.call), 1)
  return { match: nearest.call }
}

/** Answers one run of a function from its recorded calls. */
export class ReplayWatcher implements Watcher {
  readonly power = 'answer'
  /** How the first unmatched call differs from the recording. */
  mismatch: string[] | undefined
  readonly window = new RunWindow()
  readonly steps: StepMatcher | undefined
  #onComplete = () => {}
  /** Resolves when every recorded call has been made, or a call has not matched. */
  readonly complete = new Promise<void>((resolve) => (this.#onComplete = resolve))
  #scope: ReplayScope
  #waiting: RawCall[]
  #others: OtherCall[]
  #run: Run<RawCall>
  #plan: ObservePlan
  #order: AnswerSchedule | undefined
  #groups = new ParallelGroups()
  #answered: { call: ModelCall; match: RawCall; wave: number }[] = []

  constructor(run: Run<RawCall>, scope: ReplayScope, order: AnswerSchedule | undefined) {
    this.#order = order
    this.#waiting = [...run.calls]
    this.#others = [...(run.app?.others ?? [])]
    this.#run = run
    this.#plan = scope.plan
    this.#scope = scope
    this.steps = run.app && scope.steps && new StepMatcher(scope.plan, run, scope.steps)
    if (run.calls.length === 0) this.#onComplete()
  }

  wants(method: string, url: URL): boolean {
    return classifyRoute(method, url) !== undefined || isAlsoRecorded(this.#plan, url) || this.#wasUnseen(method, url)
  }

  #wasUnseen(method: string, url: URL): boolean {
    return method === 'POST' && isOnRoute(this.#scope.unseenRoutes, url)
  }

  /** Handles a call that was made too late to be in the recording. Returns `false` for any other call. */
  #takeLate({ url, fromFirstRun }: AppRequest): Handling | undefined | false {
    const { capture, live } = this.#scope
    if (!capture) return this.window.endMs === undefined && !fromFirstRun ? false : void live.add(nameRoute(url))
    return (this.window.isClosed || (fromFirstRun === true && capture.lateRoutes.length > 0)) && { canned: UNANSWERED }
  }

  take(request: AppRequest): Handling | undefined {
    const call = recogniseCall(request)
    if (typeof call === 'object' && couldRecord(this.#run, this.#scope.capture, call)) return this.#answerModel(call)
    if (isAlsoRecorded(this.#plan, request.url) && request.client !== 'http2') return this.#answerOther(request)
    if (!call && !this.#wasUnseen(request.method, request.url)) return undefined
    const wasUnknown = !this.#scope.capture && isNewerRoute(request.url.pathname)
    if (!this.#run.app || wasUnknown) return void this.#scope.live.add(nameRoute(request.url))
    const late = call ? this.#takeLate(request) : false
    if (late !== false) return late
    const remedy =
      request.client === 'http2'
        ? 'which no recording holds over HTTP/2'
        : 'which a recording holds only if "alsoRecord" names it'
    return this.#refuse([`the function calls ${plain((call ? nameRoute : nameUnknownRoute)(request.url))}, ${remedy}`])
  }

  #refuse(changes: string[]): Handling {
    this.#order?.end()
    this.mismatch ??= changes
    this.#onComplete()
    return { canned: NOT_RECORDED }
  }

  #answerWith(match: RawCall, call: ModelCall): Handling {
    this.#answered.push({ call, match, wave: this.#groups.join(call.request) })
    const whenDue = this.#order?.begin(match)
    this.window.track(Promise.resolve(whenDue?.('end')))
    if (this.#waiting.length === 0) this.#onComplete()
    return { canned: { ...match.exchange, whenDue } }
  }

  #answerModel(call: ModelCall): Handling | undefined {
    const normalized = fingerprintCall(call, this.#plan.normalize)
    const { match, nearest } = takeMatch(this.#waiting, normalized, fingerprintCall(call))
    if (match) return this.#answerWith(match, call)
    const { url, served, client } = call.request
    const isFromFunction = !served && client !== 'relay'
    if (isFromFunction && isLoopback(url) && isOnRoute(this.#scope.capture?.ownRoutes ?? [], url)) return undefined
    const late = this.#takeLate(call.request)
    if (late !== false) return late
    const ofStep = this.steps?.take(call, normalized, this.#waiting)
    if (ofStep) return this.#answerWith(ofStep, call)
    const name = plain(`${call.model ?? 'a model'} at ${nameRoute(call.request.url)}`)
    if (!nearest)
      return this.#refuse([
        `the function made more than the ${count(this.#run.calls.length, 'call')} recorded: one to ${name}`,
      ])
    const step = nearest.call.place ? `the step ${quote(nearest.call.place.step)}` : 'the nearest that was recorded'
    return this.#refuse([`a call to ${name} differs from ${step}`, ...nearest.changes])
  }

  #answerOther(request: AppRequest): Handling | undefined {
    const normalized = fingerprintOther(request, this.#plan.normalize)
    const { match, nearest } = takeMatch(this.#others, normalized, fingerprintOther(request))
    if (!match && !this.#scope.capture && this.window.endMs !== undefined) return undefined
    if (!match && this.window.isClosed) return { canned: UNANSWERED }
    if (!match) return this.#refuse([`${plain(nameOtherCall(request))} was not recorded`, ...(nearest?.changes ?? [])])
    return { canned: { ...match, whenDue: this.#order?.pace?.(match) } }
  }

  /** `endMs` is the run's end, or `null` if no call should count as a background call. */
  listAsked(order: AnswerSchedule, endMs: number | null): RequestedCall[] {
    const timed = this.#answered.map(({ match }) => ({ ...order.spans(match), wasClosed: wasClosed(match.exchange) }))
    const backgrounds = findBackground(timed, endMs)
    return this.#answered.map(({ call, match, wave }, i) =>
      describeAsked(call, match.place, match.failure ? undefined : decode(match.exchange).answer, {
        wave,
        ...order.spans(match),
        ...backgrounds[i],
      }),
    )
  }

  get answers(): RawCall[] {
    return this.#answered.map(({ match }) => match)
  }

  listMismatches(): string[] {
    if (this.steps && !this.mismatch) return this.steps.listMismatches(this.#waiting)
    if (this.mismatch || this.#waiting.length === 0) return this.mismatch ?? []
    const recorded = this.#run.calls.length
    const steps = this.#waiting.flatMap(({ place }) => (place ? quote(place.step) : []))
    const lacking = `the function made ${recorded - this.#waiting.length} of the ${count(recorded, 'call')} recorded`
    return [steps.length > 0 ? `${lacking}, and not ${steps.join(', ')}` : lacking]
  }
}

/** Blocks model calls that no replayed run caused, such as those of a server that was already listening. */
export class StrayBlocker implements Watcher {
  readonly power = 'answer'
  readonly stopped = new Set<string>()

  wants(method: string, url: URL): boolean {
    return classifyRoute(method, url) !== undefined
  }

  take(request: AppRequest): Handling | undefined {
    if (!recogniseCall(request)) return undefined
    this.stopped.add(nameRoute(request.url))
    return { canned: NOT_RECORDED }
  }
}
