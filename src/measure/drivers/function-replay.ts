import { TextEncoder } from 'node:util'
import { changedFields } from '../../protocol/fingerprint.ts'
import type { RawCall } from '../../result/call.ts'
import type { Run } from '../../result/run.ts'
import { count } from '../../support/text.ts'
import { like } from '../../transport/tap/relay.ts'
import { watch } from '../../transport/tap/tap.ts'
import type { Recorder } from '../recorder.ts'
import { fingerprintOfCall, type ModelCall, onModelCalls } from './recognise.ts'

/** The recorded answer, all at once, with the ending that it had. */
function respond({ exchange }: RawCall, call: ModelCall): Response {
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

/** Calls the function once, and answers it from a recorded run. */
export async function replayRun(fn: () => unknown, { calls }: Run<RawCall>, recorder: Recorder): Promise<void> {
  const waiting = [...calls]
  const recorded = count(calls.length, 'call')
  let mismatch: string[] | undefined
  const watcher = onModelCalls(async (call) => {
    const request = fingerprintOfCall(call)
    const differences = waiting.map((recorded) => changedFields(recorded.request ?? {}, request))
    const index = differences.findIndex(({ length }) => length === 0)
    const [match] = index < 0 ? [] : waiting.splice(index, 1)
    if (match) return respond(match, call)
    mismatch ??= differences.sort((a, b) => a.length - b.length)[0] ?? [
      `the function made more than the ${recorded} recorded`,
    ]
    // A status that no SDK retries. The mismatch itself is thrown below, whatever the app makes of this.
    return Response.json({ error: { message: 'This request is not in the recording.' } }, { status: 400 })
  })
  await watch(watcher, fn).catch((error: unknown) => {
    if (!mismatch) throw error
  })
  if (mismatch) recorder.mismatch(mismatch, true)
  if (waiting.length > 0)
    recorder.mismatch([`the function made ${calls.length - waiting.length} of the ${recorded} recorded`], true)
}
