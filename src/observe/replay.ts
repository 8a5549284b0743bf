import { TextEncoder } from 'node:util'
import type { BenchmarkResult } from '../result/types.ts'
import { replayTrack } from '../run/log.ts'
import type { Session } from '../run/session.ts'
import { changedFields } from '../store/fingerprint.ts'
import type { RecordedCall, Track } from '../store/recording.ts'
import { count } from '../support/text.ts'
import { type ObservePlan, observedRequestOf } from './plan.ts'
import { fingerprintOfCall, type ModelCall, onModelCalls } from './recognise.ts'
import { like } from './relay.ts'
import { watch } from './tap.ts'

/** The recorded answer, all at once, with the ending that it had. */
function respond({ exchange }: RecordedCall, call: ModelCall): Response {
  const { status, contentType, reads, failure } = exchange
  if (status === null) throw new TypeError('fetch failed', { cause: new Error(failure?.message) })
  const encoder = new TextEncoder()
  let next = 0
  const body = new ReadableStream<Uint8Array>({
    pull(controller) {
      const read = reads[next++]
      if (call.signal?.aborted) controller.error(call.signal.reason)
      else if (read) controller.enqueue(encoder.encode(read[1]))
      else if (failure) controller.error(new TypeError('terminated', { cause: new Error(failure.message) }))
      else controller.close()
    },
  })
  // The SDKs take their pause before a retry from this header, and a replay does not wait.
  const headers = { 'content-type': contentType, ...(status >= 400 && { 'retry-after-ms': '1' }) }
  return like(new Response(body, { status, headers }), { url: call.url, redirected: false, type: 'basic' })
}

/** Calls the function as often as when it was recorded, answers it from the track, and gives the recorded result. */
export async function replayObserved(
  session: Session,
  fn: () => unknown,
  plan: ObservePlan,
  track: Track,
  keptText: boolean,
): Promise<BenchmarkResult> {
  const changes = track.setup.observed
    ? changedFields(track.request, observedRequestOf(plan))
    : ['a side was a request and is now a function']
  if (changes.length > 0) session.mismatch(changes)
  const hint = keptText ? '' : ' If the app builds on the text of an answer, record with keepText: true.'

  const invocations = new Map<number | undefined, RecordedCall[]>()
  for (const call of track.calls) invocations.set(call.invocation, [...(invocations.get(call.invocation) ?? []), call])
  const last = track.calls.reduce((highest, { invocation = 0 }) => Math.max(highest, invocation), 0)

  for (let invocation = 1; invocation <= last && !session.signal.aborted; invocation++) {
    const waiting = invocations.get(invocation) ?? []
    const expected = waiting.length
    let mismatch: string[] | undefined
    const watcher = onModelCalls(async (call) => {
      const request = fingerprintOfCall(call)
      const differences = waiting.map((recorded) => changedFields(recorded.request ?? {}, request))
      const index = differences.findIndex(({ length }) => length === 0)
      const [match] = index < 0 ? [] : waiting.splice(index, 1)
      if (match) return respond(match, call)
      mismatch ??= differences.sort((a, b) => a.length - b.length)[0] ?? [
        `the function made more than the ${count(expected, 'call')} recorded`,
      ]
      // A status that no SDK retries. The mismatch itself is thrown below, whatever the app makes of this.
      return Response.json({ error: { message: 'This request is not in the recording.' } }, { status: 400 })
    })
    await watch(watcher, fn).catch((error: unknown) => {
      if (!mismatch) throw error
    })
    if (mismatch) session.mismatch(mismatch, hint)
    if (waiting.length > 0)
      session.mismatch(
        [`the function made ${expected - waiting.length} of the ${count(expected, 'call')} recorded`],
        hint,
      )
  }
  return replayTrack(track, plan)
}
