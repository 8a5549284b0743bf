import type { Stopwatch } from './stopwatch.ts'

type ReadOutcome = { chunk: Uint8Array } | { error: unknown } | 'end'

/** Reads `source` as fast as it comes, and returns a stream of the same chunks with the same ending. */
export function readAhead(
  source: ReadableStream<Uint8Array>,
  signal: AbortSignal | null | undefined,
  stopwatch: Stopwatch,
): ReadableStream<Uint8Array> {
  const reader = source.getReader()
  const reads: Promise<ReadOutcome>[] = []
  let listening = true
  let taken = 0

  const read = (): Promise<ReadOutcome> =>
    reader.read().then(
      ({ done, value }) => {
        if (done) stopwatch.end()
        listening &&= !done && stopwatch.chunk(value)
        if (listening) reads.push(read())
        return done ? 'end' : { chunk: value }
      },
      (error: unknown) => {
        stopwatch.fail(error)
        return { error }
      },
    )
  reads.push(read())

  return new ReadableStream({
    type: 'bytes',
    async pull(controller) {
      for (;;) {
        const next = await (reads[taken++] ?? read())
        // With plain fetch, an abort also discards what has arrived but was not read.
        if (signal?.aborted) return controller.error(signal.reason)
        if (next === 'end') {
          controller.close()
          return controller.byobRequest?.respond(0)
        }
        if ('error' in next) return controller.error(next.error)
        // A byte stream takes over the buffer that it is given, so it gets a copy.
        if (next.chunk.length > 0) return controller.enqueue(new Uint8Array(next.chunk))
      }
    },
    cancel(reason) {
      stopwatch.cancel()
      return reader.cancel(reason).catch(() => {})
    },
  })
}
