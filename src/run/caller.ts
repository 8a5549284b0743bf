import { decode } from '../providers/decode.ts'
import type { Endpoint } from '../providers/endpoint.ts'
import { PROVIDERS } from '../providers/index.ts'
import { JSON_BODY, pathOn, prober } from '../providers/probe.ts'
import type { Server } from '../providers/provider.ts'
import { describeRefusal, refusedIn, withoutRefused } from '../providers/refusals.ts'
import { cachePrefix, promptOf, settingsOf, withPrefix } from '../providers/request-body.ts'
import { type Setup, unknownSetup } from '../result/setup.ts'
import { isoNow } from '../support/clock.ts'
import { fail } from '../support/errors.ts'
import { deepMerge, type JsonObject, shortHash } from '../support/json.ts'
import { unseeded } from '../support/random.ts'
import { bodyText, WARMUP_HEADER } from '../transport/exchange.ts'
import { type EnergyMeter, raplMeter } from '../transport/rapl.ts'
import type { Wire } from '../transport/wire.ts'
import { thisMachine } from './hardware.ts'
import type { Taken } from './log.ts'
import type { Plan } from './plan.ts'
import { blamesModel, isSetupFault, setupFault, unknownModel } from './setup-faults.ts'

export interface Turn {
  /** From 1; 0 for a warm-up. */
  run: number
  listed?: boolean | null
  dueMs?: number
  /** A lower cap, for a call whose only job is to load the model or to show a warm load time. */
  maxTokens?: number
}

/** Makes one plan's calls to its server. */
export class Caller {
  readonly plan: Plan
  readonly endpoint: Endpoint
  readonly server: Server
  #wire: Wire
  #fake: boolean
  #meter: EnergyMeter | null
  #refused = new Set<string>()
  #apiPath: string
  /** A call has succeeded, so from here on a failure is data and the request stays as it is. */
  #proven = false
  #startedAt = isoNow()

  /** Reaches the server, which also warms our own client without touching the model. */
  static async connect(wire: Wire, plan: Plan, endpoint: Endpoint): Promise<Caller> {
    const provider = PROVIDERS[plan.provider]
    const { probe, sawFake } = prober(wire.send, provider, endpoint, plan.timeoutMs, true)
    const { selfHosted } = endpoint
    const server = await provider.connect(probe, { model: plan.model, apiPath: endpoint.apiPaths[0], selfHosted })
    if (server.lacksModel) fail(unknownModel(plan, endpoint, await server.models()))
    if (plan.contextLength && server.dialect.name !== 'ollama') {
      fail(`This ${provider.label} server has no way to set "contextLength" in a request. Set it on the server.`)
    }
    return new Caller(wire, plan, endpoint, server, sawFake())
  }

  private constructor(wire: Wire, plan: Plan, endpoint: Endpoint, server: Server, fake: boolean) {
    this.plan = plan
    this.endpoint = endpoint
    this.server = server
    this.#wire = wire
    this.#fake = fake
    this.#apiPath = endpoint.apiPaths[0]
    this.#meter = endpoint.loopback && plan.concurrency === 1 && !fake && !server.energyOf ? raplMeter() : null
  }

  get #usesPrefix(): boolean {
    return this.plan.promptCache === 'miss' && (!this.server.cacheSwitch || this.#refused.has('cache_prompt'))
  }

  #request({ run, maxTokens = this.plan.maxTokens }: Turn): { route: string; body: JsonObject } {
    const { model, system, prompt, messages, contextLength, temperature, seed, promptCache } = this.plan
    const { dialect, extraBody, cacheSwitch } = this.server
    const prompts = typeof prompt === 'string' ? [prompt] : prompt
    const input = prompts?.[Math.max(0, run - 1) % prompts.length] ?? messages ?? []
    const { route, body } = dialect.request({
      ...{ model, system, input, maxTokens, contextLength },
      ...{ temperature: temperature ?? undefined, seed: seed ?? undefined },
    })
    const own = { ...body, ...extraBody, ...cacheSwitch?.(promptCache === 'allow') }
    // A server that is sent both caps refuses the request.
    if (this.plan.body?.max_completion_tokens) own.max_tokens = undefined
    return {
      route: dialect.name === 'ollama' ? route : this.#apiPath + route,
      body: withoutRefused(deepMerge(own, this.plan.body ?? {}), this.#refused),
    }
  }

  /** Until a call has succeeded, a refusal is mended and the call made again, and a set-up fault rejects. */
  async call(turn: Turn): Promise<Taken> {
    for (;;) {
      const proven = this.#proven
      const apiPath = this.#apiPath
      const { route, body } = this.#request(turn)
      const taken = await this.#send(route, body, turn)
      const { failure } = taken.decoded
      if (!failure) this.#proven = true
      if (!failure || proven) return taken

      const refused = refusedIn(failure, bodyText(taken.raw.exchange), body)
      for (const name of refused) this.#refused.add(name)
      if (refused.length > 0) continue
      const nextPath = this.endpoint.apiPaths[this.endpoint.apiPaths.indexOf(apiPath) + 1]
      if (failure.status === 404 && !blamesModel(failure) && nextPath) this.#apiPath = nextPath
      else if (isSetupFault(failure) && !this.#proven)
        await this.reject(turn.run ? 'The first call' : 'The warm-up call', taken)
      else return taken
    }
  }

  async reject(what: string, { decoded: { failure }, raw }: Taken): Promise<void> {
    if (!failure) return
    const models = blamesModel(failure) ? await this.server.models() : []
    const listing = models.length > 0 && !models.includes(this.plan.model)
    fail(
      listing
        ? unknownModel(this.plan, this.endpoint, models)
        : setupFault(what, failure, raw.exchange.path, this.plan, this.endpoint),
    )
  }

  async #send(route: string, body: JsonObject, { run, listed = null, dueMs }: Turn): Promise<Taken> {
    const { endpoint, server } = this
    const sent = this.#usesPrefix ? withPrefix(body, cachePrefix(unseeded()), server.builtInSystem) : body
    const readMeter = this.#meter?.()
    const { exchange } = await this.#wire.send({
      origin: endpoint.origin,
      path: pathOn(endpoint, route),
      headers: { ...JSON_BODY, ...endpoint.headers, ...(this.#fake && run === 0 && { [WARMUP_HEADER]: '1' }) },
      body: JSON.stringify(sent),
      timeoutMs: this.plan.timeoutMs,
      reset: server.closesSockets,
      dueMs,
    })
    const metered = readMeter?.() ?? null
    exchange.streamed = body.stream !== false
    const decoded = decode(exchange, endpoint.redact)
    const energyJ = decoded.answer && server.energyOf ? await server.energyOf(decoded.answer) : metered
    return {
      raw: { run, listed, energyJ, maxTokens: settingsOf(body).maxTokens, exchange },
      decoded,
      prompt: promptOf(body),
    }
  }

  /** The conditions as they were really sent, without the server's identity. */
  setup(): Setup {
    const { provider, model, mode, concurrency, rate, promptCache, system, prompt, messages } = this.plan
    const { body } = this.#request({ run: 1 })
    return {
      ...unknownSetup(provider),
      ...settingsOf(body),
      ...{ model, mode, concurrency, promptCache },
      rate: rate ?? null,
      url: this.endpoint.display,
      loopback: this.endpoint.loopback,
      hardware: this.endpoint.loopback ? thisMachine() : null,
      promptHash: shortHash([system, prompt ?? messages, body.tools]),
      cachePrefix: this.#usesPrefix,
      adjusted: [...this.#refused].sort().map(describeRefusal),
      measuredAt: this.#startedAt,
    }
  }
}
