import { decodeAndRedact, finishLiveCall } from '../engine/live-call.ts'
import type { Session } from '../engine/session.ts'
import { thisMachine } from '../meters/hardware.ts'
import { type LocalMeter, localMeter } from '../meters/local.ts'
import type { Meter } from '../meters/meter.ts'
import { joinAnswer } from '../protocol/answer.ts'
import { generates } from '../protocol/dialects/index.ts'
import { bodyText, type Exchange, type Failure, WARMUP_HEADER } from '../protocol/exchange.ts'
import { cachePrefix } from '../protocol/prompt/cache-prefix.ts'
import { describeRefusal, refusedIn, withoutRefused } from '../protocol/refusals.ts'
import { readRetryAfter } from '../protocol/retry-after.ts'
import type { WireCall } from '../protocol/wire-call.ts'
import type { Endpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import { JSON_BODY, pathOn, prober } from '../providers/probe.ts'
import { guessPreamble, type Server } from '../providers/provider.ts'
import type { Call, RawCall } from '../result/call.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import { type Setup, unknownSetup } from '../result/setup.ts'
import { isoNow, now, sleep } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, shortHash } from '../support/json.ts'
import { seeded, unseeded } from '../support/random.ts'
import { quote } from '../support/text.ts'
import type { ModelRequest } from '../workload/request-writer.ts'
import type { Undecoded } from '../workload/workload.ts'
import { buildRequest, type CallPlan, onRoute } from './build-request.ts'
import { listInputs, planEndpoint } from './plan.ts'
import { PreambleCounter } from './preamble.ts'
import { blamesModel, isSetupFault, setupFault, unknownModel } from './setup-faults.ts'

const MAX_UNLOAD_MS = 30_000
const UNLOAD_POLL_MS = 20

interface OutgoingCall extends ModelRequest {
  isWarmUp: boolean
  listed: boolean | null
  /** When to send the call, on the timing worker's clock. */
  dueMs?: number
}

/** Sends one plan's calls to its server. */
export class Caller {
  readonly plan: CallPlan
  readonly endpoint: Endpoint
  readonly server: Server
  /** The earliest time to call again, according to the server's Retry-After headers. */
  readyAtMs = 0
  #session: Session
  #fake: boolean
  #local: LocalMeter | null
  #meters: Meter[]
  #preambleCounter: PreambleCounter | undefined
  #refused = new Set<string>()
  #apiPath: string
  /** True once a call has succeeded. After that, the request is no longer adjusted, and failures are only counted. */
  #hasSucceeded = false
  #startedAt = isoNow()
  #prefixSeed: number

  /** Connects to the server. This also warms up the HTTP client, without loading the model. */
  static async connect(session: Session, plan: CallPlan): Promise<Caller> {
    const provider = PROVIDERS[plan.provider]
    const endpoint = planEndpoint(plan)
    const { probe, sawFake } = prober(session.client.send, provider, endpoint, plan.timeoutMs, true)
    const { selfHosted } = endpoint
    const reached = await provider.connect(probe, { model: plan.model, apiPath: endpoint.apiPaths[0], selfHosted })
    const server = onRoute(reached, plan.endpoint && provider.routes?.[plan.endpoint])
    if (server.lacksModel) fail(unknownModel(plan, endpoint, await server.models()))
    if (plan.contextLength && !server.dialect.setsContextLength) {
      fail(`This ${provider.label} server has no way to set "contextLength" in a request. Set it on the server.`)
    }
    return new Caller(session, plan, endpoint, server, sawFake())
  }

  /** A caller for a sweep's next step. It does not connect again, because this step may have overloaded the server. */
  withPlan(plan: CallPlan): Caller {
    const next = new Caller(this.#session, plan, this.endpoint, this.server, this.#fake)
    next.#refused = this.#refused
    next.#apiPath = this.#apiPath
    next.#hasSucceeded = this.#hasSucceeded
    return next
  }

  private constructor(session: Session, plan: CallPlan, endpoint: Endpoint, server: Server, fake: boolean) {
    this.plan = plan
    this.endpoint = endpoint
    this.server = server
    this.#session = session
    this.#fake = fake
    // Shards that start together use the same cache prefixes.
    this.#prefixSeed = (plan.shard && plan.startAt) ?? unseeded()
    this.#apiPath = endpoint.apiPaths[0]
    const hasEnergy = this.#isLocal && plan.concurrency === 1 && !fake && !server.meter
    this.#local = localMeter(endpoint.origin, plan.serverCpu, hasEnergy ? undefined : null)
    this.#meters = [this.#local, server.meter].flatMap((meter) => meter ?? [])
    this.#preambleCounter = server.preamble && new PreambleCounter(session, server, server.preamble)
  }

  /** Whether the model runs on this machine. */
  get #isLocal(): boolean {
    return this.endpoint.loopback && !this.server.isRelay
  }

  get #usesPrefix(): boolean {
    const { dialect, cacheSwitch } = this.server
    const usesSwitch = cacheSwitch && !this.#refused.has('cache_prompt') && !this.plan.sharesPrefix
    return this.plan.promptCache === 'miss' && generates(dialect) && !usesSwitch
  }

  #request(request: ModelRequest): WireCall {
    const call = buildRequest(this.plan, this.server, request, this.#apiPath)
    return { ...call, body: withoutRefused(call.body, this.#refused) }
  }

  #choosePrefix({ pass }: ModelRequest): string {
    const isShared = this.plan.sharesPrefix && pass !== undefined
    return cachePrefix(isShared ? seeded(this.#prefixSeed + pass)() : unseeded())
  }

  /** Until a call has succeeded, this retries without any parameter that is refused, and throws on a set-up error. */
  async call(spec: OutgoingCall): Promise<Call & { answerText?: string }> {
    const hasSucceeded = this.#hasSucceeded
    const apiPath = this.#apiPath
    const request = this.#request(spec)
    const raw = (await this.#send(request, spec)).read()
    const decoded = decodeAndRedact(raw, this.endpoint, this.server.dialect, request.body)
    const { failure } = decoded
    if (!failure) this.#hasSucceeded = true
    else if (!hasSucceeded && this.#adjustRequest(failure, raw.exchange, request.body, apiPath)) return this.call(spec)
    else if (!this.#hasSucceeded && isSetupFault(failure))
      await this.reject(spec.isWarmUp ? 'The warm-up call' : 'The first call', failure)
    const call = finishLiveCall(raw, decoded, this.plan, this.#session)
    return spec.isFollowed && decoded.answer ? { ...call, answerText: joinAnswer(decoded.answer) } : call
  }

  /** Like `call`, but defers decoding. Sends nothing and returns `undefined` if the response is needed at once. */
  async callUndecoded(spec: OutgoingCall): Promise<Undecoded<Call> | undefined> {
    if (!this.#hasSucceeded || spec.isFollowed) return undefined
    const request = this.#request(spec)
    const { bytes, read } = await this.#send(request, spec)
    return {
      bytes: bytes + (typeof spec.input === 'string' ? spec.input : JSON.stringify(spec.input)).length,
      read: () => {
        const raw = read()
        const decoded = decodeAndRedact(raw, this.endpoint, this.server.dialect, request.body)
        return finishLiveCall(raw, decoded, this.plan, this.#session)
      },
    }
  }

  /** Unloads the model and waits until the server no longer lists it. Returns `null` if the server does not say. */
  async unload(): Promise<false | null> {
    const { residency } = this.server
    const limitMs = Math.min(MAX_UNLOAD_MS, this.plan.timeoutMs)
    const deadlineMs = now() + limitMs
    await residency?.unload?.()
    for (;;) {
      const loaded = (await residency?.isLoaded()) ?? null
      if (!loaded) return loaded
      if (now() > deadlineMs)
        fail(
          `${quote(this.plan.model)} was still loaded ${limitMs} ms after the request to unload it, so no cold run can be made. Stop the other clients that are using it.`,
        )
      await sleep(UNLOAD_POLL_MS, this.#session.signal)
    }
  }

  /** Drops the refused parameters, or tries the next API path. Returns whether the call is worth retrying. */
  #adjustRequest(failure: Failure, exchange: Exchange, body: JsonObject, apiPath: string): boolean {
    const refused = refusedIn(failure, bodyText(exchange), body)
    for (const name of refused) this.#refused.add(name)
    if (refused.length > 0) return true
    const nextPath = this.endpoint.apiPaths[this.endpoint.apiPaths.indexOf(apiPath) + 1]
    if (failure.status !== 404 || blamesModel(failure) || !nextPath) return false
    this.#apiPath = nextPath
    return true
  }

  /** Throws an error with the cause and the remedy. `what` names the call that failed. */
  async reject(what: string, failure: Failure): Promise<never> {
    const { plan, endpoint, server } = this
    const models = blamesModel(failure) ? await server.models() : []
    if (models.length > 0 && !models.includes(plan.model)) fail(unknownModel(plan, endpoint, models))
    const { path } = this.#request({ input: listInputs(plan)[0] })
    return fail(setupFault(what, failure, endpoint.root + path, plan, endpoint))
  }

  /** A model that is not loaded has an empty cache. Under load, the preamble is counted only during warm-up. */
  async #readPreamble(call: WireCall, { isWarmUp, listed }: OutgoingCall): Promise<Readings> {
    if (!this.#preambleCounter || !this.#usesPrefix || this.plan.sharesPrefix || listed === false) return {}
    const mayCount = listed || isWarmUp || this.plan.warmup > 0
    return mayCount ? this.#preambleCounter.read(call, this.endpoint.lockName) : guessPreamble(this.server.preamble)
  }

  async #send(call: WireCall, spec: OutgoingCall): Promise<Undecoded<RawCall>> {
    const { path, query = '', body } = call
    const { isWarmUp, listed, dueMs, mark } = spec
    const { endpoint, server } = this
    const preamble = await this.#readPreamble(call, spec)
    const sent = this.#usesPrefix
      ? server.dialect.withPrefix(body, this.#choosePrefix(spec), server.builtInSystem)
      : body
    if (this.#meters.length > 0) await this.#session.client.ready(endpoint)
    const stops = this.#meters.map((meter) => meter.start())
    const { status, headers, bytes, unpack } = await this.#session.client.sendPacked({
      origin: endpoint.origin,
      connectionOptions: endpoint.connectionOptions,
      path: pathOn(endpoint, path + query),
      isUnstreamed: !server.dialect.isStreamed(call),
      headers: {
        ...JSON_BODY,
        ...call.headers,
        ...endpoint.headers,
        ...(this.#fake && isWarmUp && { [WARMUP_HEADER]: '1' }),
      },
      body: JSON.stringify(sent),
      timeoutMs: this.plan.timeoutMs,
      reset: server.closesSockets,
      dueMs,
    })
    const waitMs = status === 200 ? undefined : readRetryAfter(headers, Date.parse(isoNow()))
    if (waitMs !== undefined) this.readyAtMs = Math.max(this.readyAtMs, now() + waitMs)
    const readings = Object.assign({}, preamble, ...(await Promise.all(stops.map((stop) => stop(unpack())))))
    const { maxTokens } = server.dialect.settings(body)
    return { bytes, read: () => ({ listed, maxTokens, readings, exchange: unpack(), mark }) }
  }

  /** The conditions that were actually sent. The driver adds the server's identity. */
  setup(): Setup {
    const { provider, model, mode, concurrency, rate, promptCache, system, prompt, messages, input, query } = this.plan
    const { body } = this.#request({ input: listInputs(this.plan)[0] })
    return {
      ...unknownSetup(provider),
      ...this.server.dialect.settings(body),
      model,
      mode,
      concurrency,
      promptCache: generates(this.server.dialect) ? promptCache : null,
      endpoint: this.plan.endpoint ?? null,
      proxy: this.endpoint.connectionOptions.proxy?.origin ?? null,
      aliases: this.server.aliases,
      cpuLack: (this.plan.serverCpu && this.#local?.reason()) || undefined,
      rate: rate ?? null,
      url: this.endpoint.display,
      loopback: this.endpoint.loopback,
      hardware: this.#isLocal ? thisMachine() : null,
      promptHash: shortHash([system ?? query, prompt ?? messages ?? input, body.tools]),
      cachePrefix: this.#usesPrefix,
      adjusted: [...this.#refused].sort().map(describeRefusal),
      measuredAt: this.#startedAt,
    }
  }
}
