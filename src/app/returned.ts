// Reading what an app's function returns is part of its run: a route returns a Response long before the body ends.

import { Buffer } from 'node:buffer'
import type { Readable } from 'node:stream'
import { type Failure, MAX_ANSWER_BYTES } from '../protocol/exchange.ts'
import { onAbort, unlessAborted } from '../support/abort.ts'
import { now, sleep } from '../support/clock.ts'
import { asObject, asText, isObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { clip } from '../support/text.ts'
import type { ObservePlan } from './plan.ts'

/** How the function's return value was read. Times are on the clock of `now()`. */
export interface Returned {
  /** `null` if the value was not read to its end. */
  endMs: number | null
  /** When the stream failed, timed out or passed the size limit. */
  brokeMs?: number
  /** When each chunk arrived. Absent if the value is not a stream. */
  chunksMs?: number[]
  /** When the first chunk that the `firstByte` option accepted arrived. */
  acceptedMs?: number
  error?: Failure
  unread?: boolean
}

interface ReadOptions extends Pick<ObservePlan, 'consume' | 'firstByte' | 'timeoutMs'> {
  signal: AbortSignal
  /** Called for each chunk that could count as the first byte. */
  onChunk?(): void
}

interface ChunkReader {
  next(): Promise<{ done?: boolean; value?: unknown }>
  stop(): unknown
}

type Stream = ReadableStream | AsyncIterable<unknown>

/** The fields in which HTTP clients and the AI SDK return a stream. */
const STREAM_FIELDS = ['textStream', 'stream', 'body', 'data']

function isUnreadStream(value: unknown): value is Stream {
  if (typeof value !== 'object' || value === null || !(Symbol.asyncIterator in value || 'getReader' in value))
    return false
  return !onDemand('node:stream').Readable.isDisturbed(value as Readable) && !asObject(value).readableEnded
}

/** Returns a getter, because reading the AI SDK's `textStream` property tees the stream. */
function findStream(value: unknown): (() => Stream) | undefined {
  if (isUnreadStream(value)) return () => value
  if (!isObject(value) || isResponse(value)) return undefined
  const field = STREAM_FIELDS.find((name) => name in value && (name === 'textStream' || isUnreadStream(value[name])))
  return field ? () => value[field] as Stream : undefined
}

function open(stream: Stream): ChunkReader {
  if ('getReader' in stream) {
    const reader = stream.getReader()
    return { next: () => reader.read(), stop: () => reader.cancel() }
  }
  const { Readable } = onDemand('node:stream')
  const iterator = stream[Symbol.asyncIterator]()
  // A Node stream is destroyed, because its iterator's `return()` would wait for the next chunk.
  return {
    next: () => iterator.next(),
    stop: () => (stream instanceof Readable ? stream.destroy() : iterator.return?.()),
  }
}

const isResponse = (value: object): value is Response => 'bodyUsed' in value && 'clone' in value && 'status' in value

/** Reads a clone, so that the test can still read the response. */
function openClone(response: Response): ChunkReader {
  const source = open(response.clone().body as Stream)
  const { body } = response
  // node-fetch's clone would stall once the original, which nobody is reading, has filled its buffer.
  const buffering = asObject(asObject(body)._readableState)
  if (buffering.highWaterMark) buffering.highWaterMark = MAX_ANSWER_BYTES
  return { next: source.next, stop: () => Promise.all([source.stop(), body?.cancel?.()]) }
}

/** Reads the status of a Response, or of a response from supertest, axios, got or undici. */
function statusError(value: unknown): Failure | undefined {
  const { status, statusCode = status, headers } = asObject(value)
  if (typeof statusCode !== 'number' || statusCode < 400 || !isObject(headers)) return undefined
  return { kind: 'http', status: statusCode, message: `The function returned HTTP ${statusCode}.` }
}

const asBuffer = (chunk: unknown) =>
  ArrayBuffer.isView(chunk) ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength) : chunk

async function drain(source: ChunkReader, { firstByte, timeoutMs, signal, onChunk }: ReadOptions): Promise<Returned> {
  const chunksMs: number[] = []
  let acceptedMs: number | undefined
  let bytes = 0
  const over = new AbortController()
  const stopListening = onAbort([signal], () => over.abort(true))
  void sleep(timeoutMs, over.signal).then(() => over.abort(true))
  const deadlineMs = now() + timeoutMs
  const failed = (kind: Failure['kind'], what: string): Returned => {
    Promise.resolve()
      .then(source.stop)
      .catch(() => {})
    return { endMs: null, brokeMs: now(), chunksMs, error: { kind, message: `What the function returned ${what}.` } }
  }
  try {
    for (;;) {
      // The error's text is left out, since it may quote a key or a prompt.
      const step = await unlessAborted(source.next(), over.signal).catch((error) => ({
        broke: asText(asObject(error).name) ?? 'an error',
      }))
      const atMs = now()
      // Check the clock too: a stream whose chunks are always ready would keep the timer from firing.
      if (over.signal.aborted || atMs > deadlineMs) return failed('timeout', `did not end within ${timeoutMs} ms`)
      if ('broke' in step) return failed('stream', `broke with ${clip(step.broke, 40)}`)
      if (step.done) return { endMs: atMs, chunksMs, acceptedMs }
      const chunk = asBuffer(step.value)
      const length = typeof chunk === 'string' || Buffer.isBuffer(chunk) ? chunk.length : 1
      bytes += length
      if (bytes > MAX_ANSWER_BYTES) return failed('limit', 'passed the limit of 64 MiB')
      if (length > 0) chunksMs.push(atMs)
      if (acceptedMs === undefined && firstByte?.(chunk)) acceptedMs = atMs
      if (firstByte ? acceptedMs !== undefined : length > 0) onChunk?.()
    }
  } finally {
    over.abort(true)
    stopListening()
  }
}

/**
 * Reads `value` to its end if it is a Response, or a stream under `consume`. Call it as soon as the function returns.
 */
export async function readReturned(value: unknown, reading: ReadOptions): Promise<Returned> {
  const endMs = now()
  const error = statusError(value)
  const isReadable = isObject(value) && isResponse(value) && !value.bodyUsed && value.body && !value.body.locked
  const stream = findStream(value)
  if (!isReadable && !stream) return { endMs, error }
  if (stream && !reading.consume) return { endMs: null, error, unread: true }
  const read = await drain(stream ? open(stream()) : openClone(value as Response), reading)
  return { ...read, error: error ?? read.error }
}
