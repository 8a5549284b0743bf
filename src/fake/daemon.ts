import type { Dialect } from '../protocol/dialect.ts'
import { generates } from '../protocol/dialects/index.ts'
import { TWIN_HEADER, writeTwinHeader } from '../protocol/exchange.ts'
import type { FakeRequest } from '../protocol/fake-answers/script.ts'
import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import { hasInput } from '../protocol/prompt/request-parts.ts'
import { LONGEST_WARM_LOAD_MS } from '../result/build/cold.ts'
import { now } from '../support/clock.ts'
import { asText } from '../support/json.ts'
import { Semaphore } from '../support/semaphore.ts'
import type { FakeConfig, FakeModel, SavedCall } from './config.ts'
import { Models } from './models.ts'
import {
  appliesToCall,
  errorBody,
  isSameRoute,
  type PlannedResponse,
  planJson,
  planRecorded,
  planScript,
  withFault,
} from './planned-response.ts'
import { scoringScript, scriptOfSavedCall, warmUpScript } from './script.ts'
import { estimatePromptTokens, SimulatedServer } from './simulated-server.ts'

interface IncomingCall extends FakeRequest {
  dialect: Dialect
  isWarmUp: boolean
  arrivedMs: number
}

export interface ScheduledResponse {
  planned: PlannedResponse
  /** The moment from which the planned times count. */
  startMs: number
  /** Frees the call's slot. */
  leave(): void
}

/** Handles the fake daemon's model calls. It decides what each call's response is, and when it is sent. */
export class Daemon {
  readonly models: Models
  #config: FakeConfig
  #server: SimulatedServer | undefined
  #calls = 0
  #served = new Map<string, number>()
  #slots: Semaphore

  constructor(config: FakeConfig) {
    this.#config = config
    this.models = new Models(config)
    this.#slots = new Semaphore(this.models.slots)
    this.#server = config.profile && new SimulatedServer(config.profile, config.replies)
  }

  /** Resolves when the call has a slot. */
  async schedule(incoming: IncomingCall): Promise<ScheduledResponse> {
    const { dialect, body, arrivedMs, isWarmUp } = incoming
    const { speed, profile, faults } = this.#config
    const atOnce = (planned: PlannedResponse) => ({ planned, startMs: arrivedMs, leave() {} })
    const model = this.models.find(incoming.model)
    // Embedding and rerank calls do not take a slot or consume a saved call, and faults do not apply to them.
    if (!generates(dialect)) {
      if (model) this.models.load(model, null)
      const script = this.#server?.scoring(dialect, incoming) ?? scoringScript(estimatePromptTokens(dialect, incoming))
      return atOnce(planScript(script, dialect, incoming, false))
    }
    if (!model)
      return atOnce(planJson(404, errorBody(dialect, `model '${incoming.model}' not found`, 'not_found_error')))
    if (dialect.writeLoad && !hasInput(dialect.prompt(body))) return atOnce(this.#loadOrUnload(model, incoming))

    const streamed = dialect.isStreamed(incoming)
    const call = isWarmUp ? 0 : ++this.#calls
    const due = faults.filter((fault) => appliesToCall(fault, call))
    const faulty = (planned: PlannedResponse) =>
      due.reduce((sofar, fault) => (sofar.status === 200 ? withFault(sofar, fault, dialect, streamed) : sofar), planned)
    const refusal = due.find(({ type }) => type === 'rate-limit')
    // A rate-limited call does not take a slot or consume a saved call.
    if (refusal) return atOnce(withFault(planJson(200, {}), refusal, dialect, streamed))

    const { ahead, leave } = profile ? this.#slots.join() : { ahead: undefined, leave() {} }
    await ahead
    const startMs = ahead ? now() : arrivedMs
    const loaded = this.models.load(model, dialect.settings(body).askedContextLength)
    if (isUnload(body.keep_alive)) this.models.unload(model)
    const waitedMs = Number.isFinite(speed) ? (startMs - arrivedMs) * speed : 0
    return { planned: faulty(this.#plan(incoming, streamed, loaded, waitedMs)), startMs, leave }
  }

  #loadOrUnload(model: FakeModel, incoming: IncomingCall): PlannedResponse {
    const { dialect, body } = incoming
    const unloads = isUnload(body.keep_alive)
    if (unloads) this.models.unload(model)
    const loads = !unloads && !this.models.load(model, dialect.settings(body).askedContextLength)
    const answer = dialect.writeLoad?.(incoming, unloads ? 'unload' : 'load')
    return planJson(200, answer, loads ? this.#config.profile?.loadMs : 0)
  }

  #savedCallsFor(model: string): SavedCall[] {
    const { savedCalls } = this.#config
    const own = savedCalls.filter((call) => call.model && isSameModel(call.model, model))
    return own.length > 0 ? own : savedCalls
  }

  #plan(incoming: IncomingCall, streamed: boolean, loaded: boolean, waitedMs: number): PlannedResponse {
    const { dialect, path, model, isWarmUp } = incoming
    if (this.#server) {
      const script = this.#server.script(dialect, incoming, { loaded, streams: this.#slots.taken })
      const planned = planScript({ ...script, serverTotalMs: script.endMs + waitedMs }, dialect, incoming, streamed)
      const twin = this.#server.describeTwin(incoming, script)
      return twin ? { ...planned, headers: { ...planned.headers, [TWIN_HEADER]: writeTwinHeader(twin) } } : planned
    }

    const savedCalls = this.#savedCallsFor(model)
    if (isWarmUp) {
      const least = savedCalls.reduce((ms, { answer }) => Math.min(ms, answer?.loadMs ?? ms), Infinity)
      // If every saved call loaded the model, the load time of a warm call is unknown.
      return planScript(warmUpScript(least <= LONGEST_WARM_LOAD_MS ? least : null), dialect, incoming, streamed)
    }
    const served = this.#served.get(canonicalModel(model)) ?? 0
    this.#served.set(canonicalModel(model), served + 1)
    const next = savedCalls[served % savedCalls.length] as SavedCall
    const script = scriptOfSavedCall(next)
    if (next.exchange && isSameRoute(next.exchange, path, streamed)) return planRecorded(next.exchange)
    if (script) return planScript(script, dialect, incoming, streamed)
    const status = next.exchange?.status ?? 0
    return planJson(
      status >= 400 ? status : 500,
      errorBody(dialect, 'This call failed when it was recorded.'),
      next.exchange?.endMs,
    )
  }
}

const isUnload = (keepAlive: unknown) => keepAlive === 0 || /^0[smh]?$/.test(asText(keepAlive) ?? '')
