import { generates } from '../../protocol/dialects/index.ts'
import { changedFields } from '../../protocol/fingerprint.ts'
import type { RawCall } from '../../result/call.ts'
import { listRoutes } from '../../result/notices.ts'
import type { Notice } from '../../result/remarks.ts'
import type { Run } from '../../result/run.ts'
import { isObject } from '../../support/json.ts'
import { count } from '../../support/text.ts'
import type { AppRequest, Canned, Handling, Watcher } from '../../transport/tap/watcher.ts'
import type { Recorder } from '../recorder.ts'
import { classifyRoute, fingerprintCall, type ModelCall, nameRoute, recogniseCall } from './recognise.ts'

/** A status that no SDK retries. The mismatch itself is thrown later, whatever the app makes of this. */
const NOT_RECORDED: Canned = {
  status: 400,
  contentType: 'application/json',
  reads: [[0, JSON.stringify({ error: { message: 'This request is not in the recording.' } })]],
}

/** Format 1 held only generating calls that named their model and went through the global fetch. */
const fitsFormat1 = ({ request, dialect, model, body }: ModelCall) =>
  request.client === 'fetch' && generates(dialect) && model !== null && !isObject(body.prompt)

/** Answers one run of a function from its recorded calls. */
class ReplayWatcher implements Watcher {
  readonly power = 'answer'
  readonly waiting: RawCall[]
  mismatch: string[] | undefined
  #run: Run<RawCall>
  #live: Set<string>

  /** `live` gathers the routes of the model calls that went on to their servers. */
  constructor(run: Run<RawCall>, live: Set<string>) {
    this.waiting = [...run.calls]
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
    const differences = this.waiting.map((recorded) => changedFields(recorded.request ?? {}, asked))
    const index = differences.findIndex(({ length }) => length === 0)
    const [match] = index < 0 ? [] : this.waiting.splice(index, 1)
    if (match) return { canned: match.exchange }
    const [nearest] = differences.sort((a, b) => a.length - b.length)
    this.mismatch ??= nearest ?? [`the function made more than the ${count(this.#run.calls.length, 'call')} recorded`]
    return { canned: NOT_RECORDED }
  }
}

/** Has the function called once for each recorded run, and fails unless it makes the recorded calls. */
export async function replayRuns(
  runs: readonly Run<RawCall>[],
  invoke: (watcher: Watcher, run: Run<RawCall>) => Promise<unknown>,
  recorder: Recorder,
): Promise<Notice[]> {
  const live = new Set<string>()
  for (const run of runs) {
    const watcher = new ReplayWatcher(run, live)
    await invoke(watcher, run).catch((error: unknown) => {
      if (!watcher.mismatch && !run.app?.discarded) throw error
    })
    const { mismatch, waiting } = watcher
    const recorded = run.calls.length
    if (mismatch) recorder.mismatch(mismatch, true)
    if (waiting.length > 0)
      recorder.mismatch(
        [`the function made ${recorded - waiting.length} of the ${count(recorded, 'call')} recorded`],
        true,
      )
  }
  const message = `The recording could not hold the calls to ${listRoutes([...live])}, so they went on to their servers.`
  return live.size > 0 ? [{ code: 'unrecorded-calls', message }] : []
}
