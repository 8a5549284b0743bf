import { chatDialect } from '../../protocol/dialects/chat.ts'
import { messagesDialect } from '../../protocol/dialects/messages.ts'
import { ollamaDialect } from '../../protocol/dialects/ollama.ts'
import { responsesDialect } from '../../protocol/dialects/responses.ts'
import { changedFields } from '../../protocol/fingerprint.ts'
import { type RawCall, readRecordedCall } from '../../result/call.ts'
import { listRoutes } from '../../result/notices.ts'
import type { Run } from '../../result/run.ts'
import { isWholeRun } from '../../result/run-result.ts'
import { type Asked, ShapeBuilder } from '../../result/shape-builder.ts'
import { isObject } from '../../support/json.ts'
import { count } from '../../support/text.ts'
import type { AppRequest, Canned, Handling, Watcher } from '../../transport/tap/watcher.ts'
import type { Recorder } from '../recorder.ts'
import { describeAsked } from './asked.ts'
import type { Replayed } from './driver.ts'
import { classifyRoute, fingerprintCall, type ModelCall, nameRoute, recogniseCall } from './recognise.ts'
import { ReplayOrder } from './replay-order.ts'
import type { Returned } from './returned.ts'
import { Waves } from './waves.ts'

/** A status that no SDK retries. The mismatch itself is thrown later, whatever the app makes of this. */
const NOT_RECORDED: Canned = {
  status: 400,
  contentType: 'application/json',
  reads: [[0, JSON.stringify({ error: { message: 'This request is not in the recording.' } })]],
}

const FORMAT_1_DIALECTS = [ollamaDialect, chatDialect, responsesDialect, messagesDialect]

/** Format 1 held only calls in those dialects that named their model and went through the global fetch. */
const fitsFormat1 = ({ request, dialect, model, body }: ModelCall) =>
  request.client === 'fetch' && FORMAT_1_DIALECTS.includes(dialect) && model !== null && !isObject(body.prompt)

/** Answers one run of a function from its recorded calls. */
class ReplayWatcher implements Watcher {
  readonly power = 'answer'
  #waiting: RawCall[]
  mismatch: string[] | undefined
  #run: Run<RawCall>
  #live: Set<string>
  #order: ReplayOrder | undefined
  #waves = new Waves()
  #made: { call: ModelCall; match: RawCall; wave: number }[] = []

  /** `live` gathers the routes of the model calls that went on to their servers. */
  constructor(run: Run<RawCall>, live: Set<string>, order: ReplayOrder | undefined) {
    this.#order = order
    this.#waiting = [...run.calls]
    this.#run = run
    this.#live = live
  }

  wants(method: string, url: URL): boolean {
    const route = classifyRoute(method, url)
    if (route === 'undecodable') this.#live.add(nameRoute(url))
    return route === 'maybe'
  }

  take(request: AppRequest): Handling | undefined {
    const call = recogniseCall(request)
    if (!call) return undefined
    if (call === 'undecodable' || (!this.#run.app && !fitsFormat1(call)))
      return void this.#live.add(nameRoute(request.url))
    const asked = fingerprintCall(call)
    const differences = this.#waiting.map((recorded) => changedFields(recorded.request ?? {}, asked))
    const index = differences.findIndex(({ length }) => length === 0)
    const [match] = index < 0 ? [] : this.#waiting.splice(index, 1)
    if (match) {
      this.#made.push({ call, match, wave: this.#waves.join() })
      return { canned: { ...match.exchange, whenDue: this.#order?.begin(match) } }
    }
    this.#order?.end()
    const [nearest] = differences.sort((a, b) => a.length - b.length)
    this.mismatch ??= nearest ?? [`the function made more than the ${count(this.#run.calls.length, 'call')} recorded`]
    return { canned: NOT_RECORDED }
  }

  /** What today's code asked for, in the calls that were answered. */
  listAsked(order: ReplayOrder): Asked[] {
    return this.#made.flatMap(({ call, match, wave }) =>
      match.failure ? [] : describeAsked(call, { step: match.place?.step ?? '', wave, ...order.spans(match) }),
    )
  }

  listMismatches(): string[] {
    const recorded = this.#run.calls.length
    const made = recorded - this.#waiting.length
    return (
      this.mismatch ?? (made < recorded ? [`the function made ${made} of the ${count(recorded, 'call')} recorded`] : [])
    )
  }
}

type Invoke = (watcher: Watcher, run: Run<RawCall>, onChunk: () => void) => Promise<Returned>

const isWhole = ({ calls, app }: Run<RawCall>) =>
  isWholeRun(
    calls.map((call) => readRecordedCall(call, {})),
    app,
  )

/** Has the function called once for each recorded run, and fails unless it makes the recorded calls. */
export async function replayRuns(runs: readonly Run<RawCall>[], invoke: Invoke, recorder: Recorder): Promise<Replayed> {
  const live = new Set<string>()
  const shapes = new ShapeBuilder()
  let order: ReplayOrder | undefined
  for (const run of runs) {
    // Format 1 kept no order.
    order = run.app && new ReplayOrder(run, order?.hasDiffered ?? false)
    const watcher = new ReplayWatcher(run, live, order)
    const [outcome] = await Promise.allSettled([invoke(watcher, run, () => order?.onChunk())])
    order?.end()
    if (outcome.status === 'rejected' && !watcher.mismatch && !run.app?.discarded) throw outcome.reason
    const mismatches = watcher.listMismatches()
    if (mismatches.length > 0) recorder.mismatch(mismatches, true)
    if (!order || run.number === 0 || outcome.status === 'rejected' || !isWhole(run)) continue
    const streamsThrough =
      outcome.value.chunksMs || outcome.value.unread ? (order.streamsThrough ?? run.app?.streamsThrough ?? null) : false
    shapes.add(watcher.listAsked(order), streamsThrough, new Date())
  }
  const message = `The recording could not hold the calls to ${listRoutes([...live])}, so they went on to their servers.`
  return { notices: live.size > 0 ? [{ code: 'unrecorded-calls', message }] : [], shape: shapes.shape() }
}
