import { TextEncoder } from 'node:util'
import { onAbort } from '../support/abort.ts'
import { now, sleep } from '../support/clock.ts'
import type { Play } from './play.ts'

const encoder = new TextEncoder()

const dropped = () => new TypeError('terminated', { cause: new Error('The fake daemon dropped the connection.') })

interface Timing {
  /** Each read is due at this moment plus its own time, so that lateness never adds up. */
  startMs: number
  speed: number
  signal: AbortSignal
  /** Called once, when the answer is over in any way. */
  onOver(): void
}

/** Resolves when the first read is due, since a daemon sends its headers only with its first token. */
export async function respond(play: Play, { startMs, speed, signal, onOver }: Timing): Promise<Response> {
  const over = new AbortController()
  over.signal.addEventListener('abort', onOver)
  onAbort([signal], () => over.abort())
  const until = async (atMs: number) => {
    const dueMs = atMs === Infinity ? Infinity : startMs + atMs / speed
    // Timers count whole milliseconds, so the nearest one is taken.
    while (dueMs - now() > 0.5 && !over.signal.aborted)
      await sleep(Math.max(1, Math.round(dueMs - now()) - 1), over.signal)
  }
  const endMs = play.ending === 'hang' ? Infinity : play.endMs

  await until(play.reads[0]?.[0] ?? endMs)
  if (play.reads.length === 0 && play.ending !== 'end') {
    over.abort()
    return Response.error()
  }

  // The answer runs on its own clock, as a server's does, whether or not the client reads it.
  const queue: Uint8Array[] = []
  let wake = () => {}
  void (async () => {
    for (const [atMs, text] of play.reads) {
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
        else if (play.ending === 'end') controller.close()
        else controller.error(dropped())
      },
      cancel() {
        cancelled = true
        over.abort()
      },
    },
    { highWaterMark: 0 },
  )
  // Without chunks to frame it, msw 3 would pass a dropped connection off as a clean end.
  return new Response(body, { status: play.status, headers: { ...play.headers, 'transfer-encoding': 'chunked' } })
}
