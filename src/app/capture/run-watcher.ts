import type { RunAttempt } from '../../engine/measurement-locks.ts'
import { generates } from '../../protocol/dialects/index.ts'
import type { Failure } from '../../protocol/exchange.ts'
import { findOtherRoute } from '../../protocol/other-routes.ts'
import { maskPath } from '../../protocol/privacy/secrets.ts'
import { serverLockName } from '../../providers/endpoint.ts'
import { isLoopback, readPort } from '../../providers/proxy.ts'
import type { Span } from '../../stats/spans.ts'
import { now } from '../../support/clock.ts'
import { Stopwatch } from '../../transport/tap/stopwatch.ts'
import type { AppRequest, Handling, ServedRequest, Watcher } from '../../transport/tap/watcher.ts'
import type { AppCpu } from '../app-cpu.ts'
import type { FakeServer } from '../fake-server.ts'
import type { RunWindow } from '../run-window.ts'
import { holdsMiddleOf } from './attribution.ts'
import { ParallelGroups } from './parallel-groups.ts'
import { classifyRoute, type ModelCall, nameRoute, recogniseCall } from './recognise.ts'
import { countsTokens, namesModel, nameUnknownRoute } from './unknown-routes.ts'

/** A model call that is being timed. */
export interface CapturedCall {
  call: ModelCall
  stopwatch: Stopwatch
  wave: number
  /** The call's start and end. The end is `Infinity` while the call is open. */
  span: Span
  serverCpuMs?: number | null
}

interface TimedRequest {
  request: AppRequest
  stopwatch: Stopwatch
}

interface RunWatcherOptions {
  window: RunWindow
  /** Called for a model call that started too late to count. */
  onLate(route: string, startMs: number): void
  /** Called for a request that looked like a model call, and turned out to be to the app's own route. */
  onOwnRoute(route: string): void
  timeoutMs: number
  signal: AbortSignal
  attempt: RunAttempt
  cpu: AppCpu | undefined
  /** Returns the body to send instead, under `promptCache: 'miss'`. */
  rewrite?(call: ModelCall): string
  /** Whether to record a request to this URL although it is not a model call. */
  keeps(url: URL): boolean
  /** Answers the model calls in place of their servers. */
  fake?: FakeServer
}

/** Watches one live run. It times each model call, and notes those that it cannot time. */
export class RunWatcher implements Watcher {
  readonly power: Watcher['power']
  captured: CapturedCall[] = []
  readonly others: TimedRequest[] = []
  /** Rises with each request that affects the run's result, so a caller can tell if it must read the result again. */
  changes = 0
  /** A call that should have been rewritten was sent unchanged. */
  missedRewrite = false
  #options: RunWatcherOptions
  /** Requests on unknown routes that name a model. Their responses tell whether they are model calls. */
  #suspects: TimedRequest[] = []
  #groups = new ParallelGroups()
  #undecodable = new Set<string>()
  #overHttp2 = new Set<string>()
  #strays = new Set<string>()
  #calledPorts = new Set<number>()
  #servedPorts = new Set<number>()

  constructor(options: RunWatcherOptions) {
    this.#options = options
    this.power = options.fake ? 'answer' : options.rewrite && 'rewrite'
  }

  wants(method: string, url: URL, hasTextBody = false): boolean {
    const { keeps, fake } = this.#options
    if (isLoopback(url)) this.#calledPorts.add(readPort(url))
    const route = classifyRoute(method, url)
    if (route === 'undecodable') this.#noteUnseen(this.#undecodable, nameRoute(url))
    const mayNameModel = !route && hasTextBody && method === 'POST'
    return route === 'maybe' || mayNameModel || keeps(url) || fake?.mayBlock(method, url) === true
  }

  #noteUnseen(routes: Set<string>, route: string): void {
    if (this.#options.window.isClosed) this.#options.onLate(route, now())
    else routes.add(route)
    this.changes++
  }

  #takeOther(request: AppRequest, mayBeModelCall: boolean): Handling | undefined {
    const { window, keeps } = this.#options
    if (window.isClosed || request.client === 'http2') return undefined
    const isKept = keeps(request.url)
    // Unless it must be recorded, a `fetch` request is timed lower down, by undici's tap, so that the app still gets
    // the original Response object.
    const isSuspect = mayBeModelCall && (isKept || request.client !== 'fetch') && namesModel(request)
    if (!isKept && !isSuspect) return undefined
    const stopwatch = new Stopwatch({ path: '', streamed: false }, this.#options)
    if (isKept) this.others.push({ request, stopwatch })
    if (isSuspect) this.#suspects.push({ request, stopwatch })
    window.track(stopwatch.stopped)
    this.changes++
    return { stopwatch }
  }

  /** Stops timing requests to this route. Its handler calls a model, so it is the app's route and not a model's. */
  #forgetOwnRoute({ port, path }: Omit<ServedRequest, 'response'>): void {
    const isOwn = ({ url }: AppRequest) => isLoopback(url) && readPort(url) === port && url.pathname === path
    for (const { call, stopwatch } of this.captured.filter(({ call }) => isOwn(call.request))) {
      this.#options.onOwnRoute(nameUnknownRoute(call.request.url))
      stopwatch.cancel()
    }
    for (const { request, stopwatch } of this.#suspects)
      if (isOwn(request) && !this.#options.keeps(request.url)) stopwatch.cancel()
    this.captured = this.captured.filter(({ call }) => !isOwn(call.request))
    this.#suspects = this.#suspects.filter(({ request }) => !isOwn(request))
  }

  /**
   * A call through the relay came from the app's backend. If the function has called only one other local server, that
   * is the backend, and the requests to it that are still open are to the app's own routes.
   */
  #forgetBackendRoutes(upstream: URL): void {
    const [port, ...others] = [...this.#calledPorts].filter((one) => one !== readPort(upstream))
    if (port === undefined || others.length > 0) return
    const timed = [...this.#suspects, ...this.captured.map(({ call, stopwatch }) => ({ ...call, stopwatch }))]
    for (const { request, stopwatch } of timed)
      if (request.client !== 'relay' && stopwatch.isRunning) this.#forgetOwnRoute({ port, path: request.url.pathname })
  }

  take(request: AppRequest): Handling | undefined {
    const call = recogniseCall(request)
    const { attempt, rewrite, fake, window, onLate } = this.#options
    if (call && request.served) this.#forgetOwnRoute(request.served)
    if (call && request.client === 'relay' && !fake) this.#forgetBackendRoutes(request.url)
    if (call === 'undecodable')
      this.#noteUnseen(request.client === 'http2' ? this.#overHttp2 : this.#undecodable, nameRoute(request.url))
    if (typeof call !== 'object') {
      const handling = fake?.take(request)
      if (handling?.canned?.status === 400 && !call) this.#noteUnseen(this.#undecodable, nameUnknownRoute(request.url))
      return handling ?? this.#takeOther(request, !call)
    }
    if (window.isClosed) {
      onLate(nameRoute(request.url), now())
      return fake?.take(request)
    }
    if (!fake) attempt.claim(serverLockName(request.url))
    const wave = this.#groups.join(request)
    const rewrites = rewrite && generates(call.dialect)
    if (rewrites && !request.rewritable) this.missedRewrite = true
    const body = rewrites && request.rewritable ? rewrite(call) : undefined
    const start = () => new Stopwatch({ path: maskPath(request.url.pathname), streamed: call.streamed }, this.#options)
    const stopwatch = this.#options.cpu?.around(request.url, start) ?? start()
    const span: Span = [now(), Infinity]
    window.track(
      stopwatch.stopped.then(() => {
        span[1] = now()
      }),
    )
    this.captured.push({ call, stopwatch, wave, span })
    this.changes++
    attempt.onCall?.(stopwatch.stopped)
    return fake ? { stopwatch, canned: fake.answer(call, body, stopwatch) } : { stopwatch, body }
  }

  onStray(method: string, url: URL, served?: ServedRequest): void {
    if (!classifyRoute(method, url) || findOtherRoute(url.pathname)?.field) return
    if (served) this.#forgetOwnRoute(served)
    if (served || this.#options.window.endMs === undefined) this.#strays.add(nameRoute(url))
  }

  onServed(port: number): void {
    this.#servedPorts.add(port)
  }

  /**
   * A queue worker that the first run started keeps that run's async context, even for a later run's jobs. So a call
   * made in that context is kept if this run seems to have waited for it. Otherwise it is dropped, and reported as a
   * late call of the first run. Call this once no call is open.
   */
  dropLateCalls(): void {
    const { window, onLate } = this.#options
    const own = this.captured.filter(({ call }) => !call.request.fromFirstRun)
    const isAwaited = (span: Span) =>
      holdsMiddleOf([0, window.endMs ?? Infinity], span) && !own.some((other) => holdsMiddleOf(other.span, span))
    const late = this.captured.filter(({ call, span }) => call.request.fromFirstRun && !isAwaited(span))
    for (const { call, span } of late) onLate(nameRoute(call.request.url), span[0])
    this.captured = this.captured.filter((one) => !late.includes(one))
  }

  /** A failure, if the app's own route answered with HTTP 5xx to the last request for which it called a model. */
  get routeError(): Failure | undefined {
    const served = this.captured.findLast(({ call }) => call.request.served)?.call.request.served
    const status = served?.response.statusCode ?? 0
    return status >= 500 ? { kind: 'http', status, message: `The app's route answered HTTP ${status}.` } : undefined
  }

  /** Lists the model calls that were not measured. Call this once no call is open. */
  async listMissed(): Promise<{ unseen: string[]; outside: string[] }> {
    for (const { request, stopwatch } of this.#suspects.splice(0))
      if (countsTokens(await stopwatch.read())) this.#undecodable.add(nameUnknownRoute(request.url))
    const urls = this.captured.map(({ call }) => call.request.url)
    // undici can use HTTP/2 as well, and its tap has timed those calls.
    for (const url of urls) this.#overHttp2.delete(nameRoute(url))
    for (const url of urls) this.#calledPorts.delete(readPort(url))
    const unseen = [...this.#undecodable, ...[...this.#overHttp2].map((route) => `${route} (over HTTP/2)`)]
    const strays = [...this.#strays]
    const calledOwnServer = [...this.#calledPorts].some((port) => this.#servedPorts.has(port))
    if (!calledOwnServer) return { unseen, outside: strays }
    const remedy = "by a server that was already listening; pass scope: 'process'"
    return { unseen: [...unseen, ...strays.map((route) => `${route} (${remedy})`)], outside: [] }
  }
}
