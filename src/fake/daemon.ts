import type { Dialect } from '../protocol/dialect.ts'
import { generates } from '../protocol/dialects/index.ts'
import { TWIN_HEADER, writeTwinMark } from '../protocol/exchange.ts'
import type { Asking } from '../protocol/fake-answers/script.ts'
import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import { hasInput } from '../protocol/prompt/request-parts.ts'
import { LONGEST_WARM_LOAD_MS } from '../result/build/cold.ts'
import { now } from '../support/clock.ts'
import { asText } from '../support/json.ts'
import { Slots } from '../support/slots.ts'
import type { FakeConfig, FakeModel, Stock } from './config.ts'
import { Models } from './models.ts'
import { respond } from './pace.ts'
import { errorBody, hits, isSameRoute, jsonPlay, type Play, playOfExchange, playOfScript, withFault } from './play.ts'
import { countByCharacters, Profiled } from './profiled.ts'
import { scoringScript, scriptOfStock, warmUpScript } from './script.ts'

interface Incoming extends Asking {
  dialect: Dialect
  isWarmUp: boolean
  arrivedMs: number
  signal: AbortSignal
}

/** The fake daemon's model routes: what each call is answered with, and when. */
export class Daemon {
  readonly models: Models
  #config: FakeConfig
  #profiled: Profiled | undefined
  #calls = 0
  #served = new Map<string, number>()
  #slots: Slots

  constructor(config: FakeConfig) {
    this.#config = config
    this.models = new Models(config)
    this.#slots = new Slots(this.models.slots)
    this.#profiled = config.profile && new Profiled(config.profile, config.replies)
  }

  async answer(incoming: Incoming): Promise<Response> {
    const { dialect, body, signal, arrivedMs, isWarmUp } = incoming
    const { speed, profile, faults } = this.#config
    const atOnce = (play: Play) => respond(play, { startMs: arrivedMs, speed, signal, onOver() {} })
    const model = this.models.find(incoming.model)
    // These take no slot, use up no stock and meet no fault.
    if (!generates(dialect)) {
      if (model) this.models.load(model, null)
      const script = this.#profiled?.scoring(dialect, incoming) ?? scoringScript(countByCharacters(dialect, incoming))
      return atOnce(playOfScript(script, dialect, incoming, false))
    }
    if (!model)
      return atOnce(jsonPlay(404, errorBody(dialect, `model '${incoming.model}' not found`, 'not_found_error')))
    if (dialect.writeLoad && !hasInput(dialect.prompt(body))) return atOnce(this.#loadOrUnload(model, incoming))

    const streamed = dialect.isStreamed(incoming)
    const call = isWarmUp ? 0 : ++this.#calls
    const due = faults.filter((fault) => hits(fault, call))
    const faulty = (play: Play) =>
      due.reduce((sofar, fault) => (sofar.status === 200 ? withFault(sofar, fault, dialect, streamed) : sofar), play)
    const refusal = due.find(({ type }) => type === 'rate-limit')
    // A refused call takes no slot and uses up no stock.
    if (refusal) return atOnce(withFault(jsonPlay(200, {}), refusal, dialect, streamed))

    const { ahead, leave } = profile ? this.#slots.join() : { ahead: undefined, leave() {} }
    await ahead
    const startMs = ahead ? now() : arrivedMs
    const loaded = this.models.load(model, dialect.settings(body).askedContextLength)
    if (isUnload(body.keep_alive)) this.models.unload(model)
    const waitedMs = Number.isFinite(speed) ? (startMs - arrivedMs) * speed : 0
    return respond(faulty(this.#play(incoming, streamed, loaded, waitedMs)), { startMs, speed, signal, onOver: leave })
  }

  #loadOrUnload(model: FakeModel, incoming: Incoming): Play {
    const { dialect, body } = incoming
    const unloads = isUnload(body.keep_alive)
    if (unloads) this.models.unload(model)
    const loads = !unloads && !this.models.load(model, dialect.settings(body).askedContextLength)
    const answer = dialect.writeLoad?.(incoming, unloads ? 'unload' : 'load')
    return jsonPlay(200, answer, loads ? this.#config.profile?.loadMs : 0)
  }

  #stockFor(model: string): Stock[] {
    const { stock } = this.#config
    const own = stock.filter((call) => call.model && isSameModel(call.model, model))
    return own.length > 0 ? own : stock
  }

  #play(incoming: Incoming, streamed: boolean, loaded: boolean, waitedMs: number): Play {
    const { dialect, path, model, isWarmUp } = incoming
    if (this.#profiled) {
      const script = this.#profiled.script(dialect, incoming, { loaded, streams: this.#slots.taken })
      const play = playOfScript({ ...script, serverTotalMs: script.endMs + waitedMs }, dialect, incoming, streamed)
      const mark = this.#profiled.mark(incoming, script)
      return mark ? { ...play, headers: { ...play.headers, [TWIN_HEADER]: writeTwinMark(mark) } } : play
    }

    const stock = this.#stockFor(model)
    if (isWarmUp) {
      const least = stock.reduce((ms, { answer }) => Math.min(ms, answer?.loadMs ?? ms), Infinity)
      // Stock that holds only cold calls says nothing about a warm load time.
      return playOfScript(warmUpScript(least <= LONGEST_WARM_LOAD_MS ? least : null), dialect, incoming, streamed)
    }
    const served = this.#served.get(canonicalModel(model)) ?? 0
    this.#served.set(canonicalModel(model), served + 1)
    const next = stock[served % stock.length] as Stock
    const script = scriptOfStock(next)
    if (next.exchange && isSameRoute(next.exchange, path, streamed)) return playOfExchange(next.exchange)
    if (script) return playOfScript(script, dialect, incoming, streamed)
    const status = next.exchange?.status ?? 0
    return jsonPlay(
      status >= 400 ? status : 500,
      errorBody(dialect, 'This call failed when it was recorded.'),
      next.exchange?.endMs,
    )
  }
}

const isUnload = (keepAlive: unknown) => keepAlive === 0 || /^0[smh]?$/.test(asText(keepAlive) ?? '')
