import type { RunAttempt } from '../../engine/measurement-locks.ts'
import { generates } from '../../protocol/dialects/index.ts'
import { findOtherRoute } from '../../protocol/other-routes.ts'
import { maskPath } from '../../protocol/privacy/secrets.ts'
import { serverLockName } from '../../providers/endpoint.ts'
import { isLoopback, readPort } from '../../providers/proxy.ts'
import { Stopwatch } from '../../transport/tap/stopwatch.ts'
import type { AppRequest, Handling, Watcher } from '../../transport/tap/watcher.ts'
import type { AppCpu } from '../app-cpu.ts'
import { type FakeServer, nameBlocked } from '../fake-server.ts'
import { ParallelGroups } from './parallel-groups.ts'
import { classifyRoute, type ModelCall, nameRoute, recogniseCall } from './recognise.ts'

/** A model call that is being timed. */
export interface CapturedCall {
  call: ModelCall
  stopwatch: Stopwatch
  wave: number
  serverCpuMs?: number | null
}

interface RunWatcherOptions {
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
  readonly captured: CapturedCall[] = []
  readonly others: { request: AppRequest; stopwatch: Stopwatch }[] = []
  /** A call that should have been rewritten was sent unchanged. */
  missedRewrite = false
  #options: RunWatcherOptions
  #closed = false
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

  wants(method: string, url: URL): boolean {
    if (isLoopback(url)) this.#calledPorts.add(readPort(url))
    const route = classifyRoute(method, url)
    if (route === 'undecodable') this.#undecodable.add(nameRoute(url))
    return route === 'maybe' || this.#options.keeps(url) || this.#options.fake?.mayBlock(method, url) === true
  }

  #takeOther(request: AppRequest): Handling | undefined {
    if (this.#closed || request.client === 'http2' || !this.#options.keeps(request.url)) return undefined
    const stopwatch = new Stopwatch({ path: '', streamed: false }, this.#options)
    this.others.push({ request, stopwatch })
    return { stopwatch }
  }

  take(request: AppRequest): Handling | undefined {
    const call = this.#closed ? undefined : recogniseCall(request)
    if (call === 'undecodable')
      (request.client === 'http2' ? this.#overHttp2 : this.#undecodable).add(nameRoute(request.url))
    const { attempt, rewrite, fake } = this.#options
    if (typeof call !== 'object') {
      const handling = fake?.take(request)
      if (handling && !call) this.#undecodable.add(nameBlocked(request))
      return handling ?? this.#takeOther(request)
    }
    if (!fake) attempt.claim(serverLockName(request.url))
    const wave = this.#groups.join()
    const rewrites = rewrite && generates(call.dialect)
    if (rewrites && !request.rewritable) this.missedRewrite = true
    const body = rewrites && request.rewritable ? rewrite(call) : undefined
    const start = () => new Stopwatch({ path: maskPath(request.url.pathname), streamed: call.streamed }, this.#options)
    const stopwatch = this.#options.cpu?.around(request.url, start) ?? start()
    this.captured.push({ call, stopwatch, wave })
    attempt.onCall?.(stopwatch.stopped)
    return fake ? { stopwatch, canned: fake.answer(call, body, stopwatch) } : { stopwatch, body }
  }

  onStray(method: string, url: URL): void {
    if (classifyRoute(method, url) && !findOtherRoute(url.pathname)?.field) this.#strays.add(nameRoute(url))
  }

  onServed(port: number): void {
    this.#servedPorts.add(port)
  }

  /** Stops watching, and lists the model calls that were not measured. */
  close(): { unseen: string[]; outside: string[] } {
    this.#closed = true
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
