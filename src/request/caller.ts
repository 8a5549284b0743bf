import type { Session } from '../engine/session.ts'
import { decodePrivately, takeCall } from '../engine/take-call.ts'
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
import type { Server } from '../providers/provider.ts'
import { guessPreamble } from '../providers/provider.ts'
import type { Call, RawCall } from '../result/call.ts'
import type { Readings } from '../result/metrics/call-facts.ts'
import { type Setup, unknownSetup } from '../result/setup.ts'
import { isoNow, now } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, shortHash } from '../support/json.ts'
import { seeded, unseeded } from '../support/random.ts'
import type { Request } from '../workload/request.ts'
import type { Unread } from '../workload/workload.ts'
import { listInputs, planEndpoint } from './plan.ts'
import { PreambleGauge } from './preamble.ts'
import { blamesModel, isSetupFault, setupFault, unknownModel } from './setup-faults.ts'
import { type CallPlan, onRoute, wordRequest } from './wording.ts'

interface CallOrder extends Request {
  isWarmUp: boolean
  listed: boolean | null
  /** On the timing worker's clock. */
  dueMs?: number
}

/** Makes one plan's calls to its server. */
export class Caller {
  readonly plan: CallPlan
  readonly endpoint: Endpoint
  readonly server: Server
  /** When the server, by its latest refusals, will take a call again. */
  readyAtMs = 0
  #session: Session
  #fake: boolean
  #local: LocalMeter | null
  #meters: Meter[]
  #gauge: PreambleGauge | undefined
  #refused = new Set<string>()
  #apiPath: string
  /** A call has succeeded, so from here on a failure is data and the request stays as it is. */
  #proven = false
  #startedAt = isoNow()
  #prefixSeed: number

  /** Reaches the server, which also warms our own client without touching the model. */
  static async connect(session: Session, plan: CallPlan): Promise<Caller> {
    const provider = PROVIDERS[plan.provider]
    const endpoint = planEndpoint(plan)
    const { probe, sawFake } = prober(session.wire.send, provider, endpoint, plan.timeoutMs, true)
    const { selfHosted } = endpoint
    const reached = await provider.connect(probe, { model: plan.model, apiPath: endpoint.apiPaths[0], selfHosted })
    const server = onRoute(reached, plan.endpoint && provider.routes?.[plan.endpoint])
    if (server.lacksModel) fail(unknownModel(plan, endpoint, await server.models()))
    if (plan.contextLength && !server.dialect.setsContextLength) {
      fail(`This ${provider.label} server has no way to set "contextLength" in a request. Set it on the server.`)
    }
    return new Caller(session, plan, endpoint, server, sawFake())
  }

  /** For the next step of a sweep, which then needs no answer from a server that this one may have brought down. */
  goOnWith(plan: CallPlan): Caller {
    const next = new Caller(this.#session, plan, this.endpoint, this.server, this.#fake)
    next.#refused = this.#refused
    next.#apiPath = this.#apiPath
    next.#proven = this.#proven
    return next
  }

  private constructor(session: Session, plan: CallPlan, endpoint: Endpoint, server: Server, fake: boolean) {
    this.plan = plan
    this.endpoint = endpoint
    this.server = server
    this.#session = session
    this.#fake = fake
    // Shards that start together share their prefixes too.
    this.#prefixSeed = (plan.shard && plan.startAt) ?? unseeded()
    this.#apiPath = endpoint.apiPaths[0]
    const hasEnergy = this.#isHere && plan.concurrency === 1 && !fake && !server.meter
    this.#local = localMeter(endpoint.origin, plan.serverCpu, hasEnergy ? undefined : null)
    this.#meters = [this.#local, server.meter].flatMap((meter) => meter ?? [])
    const holder = session.preambles.get(endpoint.lockName) ?? {}
    session.preambles.set(endpoint.lockName, holder)
    this.#gauge = server.preamble && new PreambleGauge(server, server.preamble, holder)
  }

  /** The model runs on this machine. */
  get #isHere(): boolean {
    return this.endpoint.loopback && !this.server.isRelay
  }

  get #usesPrefix(): boolean {
    const { dialect, cacheSwitch } = this.server
    const usesSwitch = cacheSwitch && !this.#refused.has('cache_prompt') && !this.plan.sharesPrefix
    return this.plan.promptCache === 'miss' && generates(dialect) && !usesSwitch
  }

  #request(request: Request): WireCall {
    const call = wordRequest(this.plan, this.server, request, this.#apiPath)
    return { ...call, body: withoutRefused(call.body, this.#refused) }
  }

  #choosePrefix({ pass }: Request): string {
    const isShared = this.plan.sharesPrefix && pass !== undefined
    return cachePrefix(isShared ? seeded(this.#prefixSeed + pass)() : unseeded())
  }

  /** Until a call has succeeded, a refusal is mended and the call made again, and a set-up fault rejects. */
  async call(order: CallOrder): Promise<Call & { said?: string }> {
    const proven = this.#proven
    const apiPath = this.#apiPath
    const request = this.#request(order)
    const raw = (await this.#send(request, order)).read()
    const decoded = decodePrivately(raw, this.endpoint, this.server.dialect, request.body)
    const { failure } = decoded
    if (!failure) this.#proven = true
    else if (!proven && this.#mend(failure, raw.exchange, request.body, apiPath)) return this.call(order)
    else if (!this.#proven && isSetupFault(failure))
      await this.reject(order.isWarmUp ? 'The warm-up call' : 'The first call', failure)
    const call = takeCall(raw, decoded, this.plan, this.#session)
    return order.isFollowed && decoded.answer ? { ...call, said: joinAnswer(decoded.answer) } : call
  }

  /** As `call`, but the answer is decoded later. Where it cannot wait, nothing is sent and this gives `undefined`. */
  async callUnread(order: CallOrder): Promise<Unread<Call> | undefined> {
    if (!this.#proven || order.isFollowed) return undefined
    const request = this.#request(order)
    const { bytes, read } = await this.#send(request, order)
    return {
      bytes: bytes + (typeof order.input === 'string' ? order.input : JSON.stringify(order.input)).length,
      read: () => {
        const raw = read()
        const decoded = decodePrivately(raw, this.endpoint, this.server.dialect, request.body)
        return takeCall(raw, decoded, this.plan, this.#session)
      },
    }
  }

  /** Learns from a failure how the request must change, if it says. */
  #mend(failure: Failure, exchange: Exchange, body: JsonObject, apiPath: string): boolean {
    const refused = refusedIn(failure, bodyText(exchange), body)
    for (const name of refused) this.#refused.add(name)
    if (refused.length > 0) return true
    const nextPath = this.endpoint.apiPaths[this.endpoint.apiPaths.indexOf(apiPath) + 1]
    if (failure.status !== 404 || blamesModel(failure) || !nextPath) return false
    this.#apiPath = nextPath
    return true
  }

  /** Fails with the cause and the remedy. `what` is the call that failed. */
  async reject(what: string, failure: Failure): Promise<never> {
    const { plan, endpoint, server } = this
    const models = blamesModel(failure) ? await server.models() : []
    if (models.length > 0 && !models.includes(plan.model)) fail(unknownModel(plan, endpoint, models))
    const { path } = this.#request({ input: listInputs(plan)[0] })
    return fail(setupFault(what, failure, endpoint.root + path, plan, endpoint))
  }

  /** A model that has to be loaded has nothing in its cache. Under load, only a warm-up may wait for the count. */
  async #readPreamble(call: WireCall, { isWarmUp, listed }: CallOrder): Promise<Readings> {
    if (!this.#gauge || !this.#usesPrefix || this.plan.sharesPrefix || listed === false) return {}
    return listed || isWarmUp || this.plan.warmup > 0 ? this.#gauge.read(call) : guessPreamble(this.server.preamble)
  }

  async #send(call: WireCall, order: CallOrder): Promise<Unread<RawCall>> {
    const { path, query = '', body } = call
    const { isWarmUp, listed, dueMs, mark } = order
    const { endpoint, server } = this
    const preamble = await this.#readPreamble(call, order)
    const sent = this.#usesPrefix
      ? server.dialect.withPrefix(body, this.#choosePrefix(order), server.builtInSystem)
      : body
    if (this.#meters.length > 0) await this.#session.wire.ready(endpoint)
    const stops = this.#meters.map((meter) => meter.start())
    const { status, headers, bytes, unpack } = await this.#session.wire.sendPacked({
      origin: endpoint.origin,
      passage: endpoint.passage,
      path: pathOn(endpoint, path + query),
      isUnstreamed: !server.dialect.isStreamed(call),
      headers: { ...JSON_BODY, ...endpoint.headers, ...(this.#fake && isWarmUp && { [WARMUP_HEADER]: '1' }) },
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

  /** The conditions as they were really sent, without the server's identity. */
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
      proxy: this.endpoint.passage.proxy?.origin ?? null,
      aliases: this.server.aliases,
      cpuLack: (this.plan.serverCpu && this.#local?.reason()) || undefined,
      rate: rate ?? null,
      url: this.endpoint.display,
      loopback: this.endpoint.loopback,
      hardware: this.#isHere ? thisMachine() : null,
      promptHash: shortHash([system ?? query, prompt ?? messages ?? input, body.tools]),
      cachePrefix: this.#usesPrefix,
      adjusted: [...this.#refused].sort().map(describeRefusal),
      measuredAt: this.#startedAt,
    }
  }
}
