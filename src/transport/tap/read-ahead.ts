import type { Stopwatch } from './stopwatch.ts'

type Step = { chunk: Uint8Array } | { error: unknown } | 'end'

/** Reads `source` as fast as it comes, and returns a stream of the same chunks with the same ending. */
export function readAhead(
  source: ReadableStream<Uint8Array>,
  signal: AbortSignal | null | undefined,
  stopwatch: Stopwatch,
): ReadableStream<Uint8Array> {
  const reader = source.getReader()
  const steps: Promise<Step>[] = []
  let listening = true
  let taken = 0

  const read = (): Promise<Step> =>
    reader.read().then(
      ({ done, value }) => {
        if (done) stopwatch.end()
        listening &&= !done && stopwatch.chunk(value)
        if (listening) steps.push(read())
        return done ? 'end' : { chunk: value }
      },
      (error: unknown) => {
        stopwatch.fail(error)
        return { error }
      },
    )
  steps.push(read())

  return new ReadableStream({
    type: 'bytes',
    async pull(controller) {
      for (;;) {
        const step = await (steps[taken++] ?? read())
        // With plain fetch, an abort also discards what has arrived but was not read.
        if (signal?.aborted) return controller.error(signal.reason)
        if (step === 'end') {
          controller.close()
          return controller.byobRequest?.respond(0)
        }
        if ('error' in step) return controller.error(step.error)
        // A byte stream takes over the buffer that it is given, so it gets a copy.
        if (step.chunk.length > 0) return controller.enqueue(new Uint8Array(step.chunk))
      }
    },
    cancel(reason) {
      stopwatch.cancel()
      return reader.cancel(reason).catch(() => {})
    },
  })
}
