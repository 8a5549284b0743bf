import { TextEncoder } from 'node:util'
import { onAbort } from '../support/abort.ts'
import { now, sleep } from '../support/clock.ts'
import type { PlannedResponse } from './planned-response.ts'

const encoder = new TextEncoder()

const dropped = () => new TypeError('terminated', { cause: new Error('The fake daemon dropped the connection.') })

interface PlaybackOptions {
  /** Chunk times are relative to this moment, so one late chunk does not delay the next. */
  startMs: number
  speed: number
  signal: AbortSignal
  /** Called once, when the response ends, fails or is cancelled. */
  onOver(): void
}

/** Plays a response in real time. Like a model server, it sends the headers only with the first chunk. */
export async function respond(
  planned: PlannedResponse,
  { startMs, speed, signal, onOver }: PlaybackOptions,
): Promise<Response> {
  const over = new AbortController()
  over.signal.addEventListener('abort', onOver)
  onAbort([signal], () => over.abort())
  const until = async (atMs: number) => {
    const dueMs = atMs === Infinity ? Infinity : startMs + atMs / speed
    // Timers have a resolution of one millisecond, so stop waiting within half a millisecond of the due time.
    while (dueMs - now() > 0.5 && !over.signal.aborted)
      await sleep(Math.max(1, Math.round(dueMs - now()) - 1), over.signal)
  }
  const endMs = planned.ending === 'hang' ? Infinity : planned.endMs

  await until(planned.reads[0]?.[0] ?? endMs)
  if (planned.reads.length === 0 && planned.ending !== 'end') {
    over.abort()
    return Response.error()
  }

  // Like a real server, this produces chunks on schedule whether or not the client reads them.
  const queue: Uint8Array[] = []
  let wake = () => {}
  void (async () => {
    for (const [atMs, text] of planned.reads) {
      await until(atMs)
      if (over.signal.aborted) break
      queue.push(encoder.encode(text))
      wake()
    }
    await until(endMs)
    over.abort()
    wake()
  })()

  let cancelled = false
  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        while (queue.length === 0 && !over.signal.aborted) await new Promise<void>((resolve) => (wake = resolve))
        const chunk = queue.shift()
        if (cancelled) return
        if (signal.aborted) controller.error(signal.reason)
        else if (chunk) controller.enqueue(chunk)
        else if (planned.ending === 'end') controller.close()
        else controller.error(dropped())
      },
      cancel() {
        cancelled = true
        over.abort()
      },
    },
    { highWaterMark: 0 },
  )
  // Without chunked encoding, msw 3 would report a dropped connection as a clean end.
  return new Response(body, { status: planned.status, headers: { ...planned.headers, 'transfer-encoding': 'chunked' } })
}
