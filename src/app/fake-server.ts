// The `fake` option: the taps answer an app's model calls with the fake daemon's responses, and send nothing.

import { loadFakeConfig } from '../fake/config.ts'
import { Daemon, type ScheduledResponse } from '../fake/daemon.ts'
import { BRIEF_PROFILE, checkFake, type FakeOptions } from '../fake/options.ts'
import { planScript } from '../fake/planned-response.ts'
import { SimulatedServer } from '../fake/simulated-server.ts'
import { countTokens } from '../fake/token-count.ts'
import { generates } from '../protocol/dialects/index.ts'
import { FAKE_HEADER } from '../protocol/exchange.ts'
import { TOKEN_COUNT_ROUTE } from '../protocol/other-routes.ts'
import { isLoopback } from '../providers/proxy.ts'
import { onAbort } from '../support/abort.ts'
import { isoNow, now, sleep, waitLoopIterations } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { asObject, asText, parseJson } from '../support/json.ts'
import { plain } from '../support/text.ts'
import { type Canned, cannedJson, cannedRefusal } from '../transport/tap/canned.ts'
import { activeWatchers } from '../transport/tap/context.ts'
import type { Stopwatch } from '../transport/tap/stopwatch.ts'
import type { AppRequest, Handling, Watcher } from '../transport/tap/watcher.ts'
import { type ModelCall, recogniseCall } from './capture/recognise.ts'
import { nameUnknownRoute } from './capture/unknown-routes.ts'

/** The options of `fakeDaemon` that apply without a port. All are optional. */
export type AppFakeOptions = Omit<FakeOptions, 'conditions'>

const MODEL_FIELDS = ['model', 'model_id', 'modelId', 'model_name', 'modelName']

/**
 * Another process sends its parallel calls, and forwards an answer, some milliseconds apart. So through a relay, the
 * default answers start later and last longer, and a busy machine cannot change what a call snapshot sees.
 */
const RELAYED = { delayMs: 100, profile: { ...BRIEF_PROFILE, briefMs: 150 } }

const toFakeRequest = ({ request, model, body }: ModelCall) => ({
  path: request.url.pathname,
  headers: request.headers,
  model: model ?? 'fake',
  body,
  createdAt: isoNow(),
})

/** Validates `fake` against the other options, and makes the measurement ignore INFERENCE_BUDGET_SOURCE. */
export function withFakeSource<O extends { fake?: unknown; source?: string; serverCpu?: unknown }>(options: O): O {
  if (!options.fake) return options
  if ((options.source ?? 'live') !== 'live')
    fail(`With "fake" there is nothing to record or replay. Leave out "source", or "fake".`)
  if (options.serverCpu) fail(`With "fake" there is no server whose CPU time could be read. Leave out "serverCpu".`)
  return { ...options, source: 'live' }
}

/** Whether a request that the fake cannot answer must be kept from leaving this machine. */
export function mustBlock(request: AppRequest): boolean {
  if (request.method !== 'POST' || isLoopback(request.url)) return false
  const text = request.body ?? ''
  const body = asObject(parseJson(text))
  const isFormWithModel = /^content-disposition: form-data; name="model(_id)?"|(^|&)model(_id)?=/im.test(text)
  return (
    recogniseCall(request) !== undefined ||
    MODEL_FIELDS.some((field) => asText(body[field]) || request.url.searchParams.has(field)) ||
    isFormWithModel
  )
}

/** The fake's default answer to a call, with no delay. */
export function defaultAnswer(call: ModelCall): Canned {
  const { dialect, streamed } = call
  const [server, request] = [new SimulatedServer(BRIEF_PROFILE, []), toFakeRequest(call)]
  const script = generates(dialect)
    ? server.script(dialect, request, { loaded: true, streams: 1 })
    : server.scoring(dialect, request)
  const { status, headers, reads } = planScript(script, dialect, request, streamed)
  return { status, contentType: headers['content-type'] ?? '', reads }
}

/** A response whose content is known once its head is due, since the call may first wait for a slot. */
function play(scheduling: Promise<ScheduledResponse>, speed: number, over: AbortSignal): Canned {
  const canned: Canned = { status: null, contentType: '', reads: [] }
  let startMs = 0
  const until = async (atMs: number) => {
    const dueMs = atMs === Infinity ? Infinity : startMs + atMs / speed
    // Even a late chunk gets its own turn of the event loop, in which the app can forward the one before it.
    await waitLoopIterations(1)
    while (dueMs - now() > 0.5 && !over.aborted) await sleep(Math.round(dueMs - now()), over)
  }
  canned.whenDue = async (part) => {
    const { planned, leave, ...scheduled } = await scheduling
    const { reads, headers, ending } = planned
    const endMs = ending === 'hang' ? Infinity : planned.endMs
    const firstMs = reads[0]?.[0] ?? endMs
    if (part === 'end') return until(endMs).then(leave)
    if (part !== 'head') return part === 0 ? undefined : until(reads[part]?.[0] ?? 0)

    startMs = scheduled.startMs
    await until(firstMs)
    // If this thread was busy, the rest of the answer moves with its first chunk instead of arriving all at once.
    if (firstMs < Infinity) startMs = now() - firstMs / speed
    Object.assign(canned, {
      status: reads.length === 0 && ending !== 'end' ? null : planned.status,
      contentType: headers['content-type'],
      headers: { ...headers, [FAKE_HEADER]: String(speed) },
      reads,
      failure: ending === 'end' ? undefined : { kind: 'network', message: 'The fake dropped the connection.' },
    })
    if (canned.status === null) leave()
  }
  void scheduling.then(({ leave }) => onAbort([over], leave))
  return canned
}

/** Answers the model calls of one function. As a watcher, it also answers those that belong to no run. */
export class FakeServer implements Watcher {
  readonly power = 'answer'
  #daemon: Daemon
  #speed: number
  #delayMs: number

  constructor(option: true | AppFakeOptions, isRelayed: boolean) {
    const caller = 'The "fake" option'
    const given = option === true ? {} : option
    if ('conditions' in given) fail(`${caller} has no server to describe. Leave out "conditions", or use fakeDaemon().`)
    const checked = checkFake(given, {}, caller, isRelayed ? RELAYED.profile : BRIEF_PROFILE)
    const config = loadFakeConfig(checked, caller)
    this.#delayMs = checked.profile === RELAYED.profile ? RELAYED.delayMs : 0
    this.#daemon = new Daemon(config)
    this.#speed = config.speed
  }

  /** Whether `take` needs to see a request's body, in case it names a model or asks for a token count. */
  mayBlock(method: string, url: URL): boolean {
    return method === 'POST' && (!isLoopback(url) || TOKEN_COUNT_ROUTE.test(url.pathname))
  }

  wants(method: string, url: URL): boolean {
    for (const watcher of activeWatchers()) watcher.onStray?.(method, url)
    return method === 'POST'
  }

  /** `rewritten` is the body under `promptCache: 'miss'`. */
  answer(original: ModelCall, rewritten: string | undefined, stopwatch: Stopwatch): Canned {
    const call = rewritten ? (recogniseCall({ ...original.request, body: rewritten }) as ModelCall) : original
    const over = new AbortController()
    stopwatch.whenOver(() => over.abort(true))
    const arrivedMs = now() + this.#delayMs / this.#speed
    const incoming = { ...toFakeRequest(call), dialect: call.dialect, isWarmUp: false, arrivedMs }
    return play(this.#daemon.schedule(incoming), this.#speed, over.signal)
  }

  /** Handles a request that is not timed: answers it if it is a model call, blocks it, or lets it go on. */
  take(request: AppRequest): Handling | undefined {
    const call = recogniseCall(request)
    if (typeof call === 'object') return { canned: defaultAnswer(call) }
    const counted = countTokens(request.url.pathname, request.body ?? '')
    if (counted) return { canned: cannedJson(200, counted) }
    if (!mustBlock(request)) return undefined
    const message = plain(
      `"fake" cannot answer ${nameUnknownRoute(request.url)}, and did not send it. Mock that request.`,
    )
    return { canned: cannedRefusal(message) }
  }
}
