// Reading what an app's function returns is part of its run: a route returns a Response long before the body ends.

import { Buffer } from 'node:buffer'
import type { Readable } from 'node:stream'
import { isDate, isGeneratorObject } from 'node:util/types'
import { type Failure, MAX_ANSWER_BYTES } from '../protocol/exchange.ts'
import { onAbort, unlessAborted } from '../support/abort.ts'
import { now, sleep } from '../support/clock.ts'
import { asObject, asText, isObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { clip } from '../support/text.ts'
import { openDecoder } from '../transport/decompress.ts'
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
  /** The value may hold a stream that was not read: it has an async iterable, or a function or class that could hide one. */
  mayHold?: 'iterable' | 'closure'
}

interface ReadOptions extends Pick<ObservePlan, 'consume' | 'firstByte' | 'timeoutMs'> {
  signal: AbortSignal
  /** Called for each chunk that could count as the first byte. */
  onChunk?(): void
  /** Whether a model call was still open when the function returned. */
  hasOpenCall: boolean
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

/** How many values to search for a stream in a returned object, nearest first. */
const MAX_SEARCHED = 10_000

const isPlain = (value: object) => Array.isArray(value) || !Object.getPrototypeOf(Object.getPrototypeOf(value) ?? {})

/** Lists the streams, class instances and functions in a value's plain objects and arrays. It calls no getter. */
function listParts(root: unknown): object[] {
  const parts: object[] = []
  const found = new Set([root])
  for (const value of found) {
    if (Object(value) !== value || ArrayBuffer.isView(value) || isDate(value)) continue
    const object = value as object
    if (!isPlain(object) || findStream(object)) parts.push(object)
    else
      for (const key of Object.keys(object).slice(0, MAX_SEARCHED - found.size))
        found.add(Object.getOwnPropertyDescriptor(object, key)?.value)
  }
  return parts
}

/**
 * Whether a stream inside the returned object is known to be unfinished, or is safe to read again. An SDK's stream
 * does not tell whether the app has read it already.
 */
function isWorthReading(part: object, { consume, hasOpenCall }: ReadOptions): boolean {
  if ('remoteAddress' in part) return false
  if ('getReader' in part || 'pipe' in part) return !asObject(part).locked
  return hasOpenCall || (consume === true && ('textStream' in part || isGeneratorObject(part)))
}

const isUnreadResponse = (value: unknown): value is Response =>
  isObject(value) && isResponse(value) && !value.bodyUsed && Boolean(value.body) && !value.body?.locked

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

/** Reads the status of a Response, of a response from supertest, axios, got or undici, or of a Lambda handler's result. */
function statusError(value: unknown): Failure | undefined {
  const fields = asObject(value)
  // `expect(...)` returns a proxy that throws when a property that it lacks is read.
  if (!('status' in fields || 'statusCode' in fields)) return undefined
  const { status, statusCode = status, headers } = fields
  const isHttp = isObject(headers) || ('statusCode' in fields && 'body' in fields)
  if (typeof statusCode !== 'number' || statusCode < 400 || !isHttp) return undefined
  return { kind: 'http', status: statusCode, message: `The function returned HTTP ${statusCode}.` }
}

const asBuffer = (chunk: unknown) =>
  ArrayBuffer.isView(chunk) ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength) : chunk

function readEncoding(response: object): string | null {
  const headers = asObject(asObject(response).headers)
  return asText(typeof headers.get === 'function' ? headers.get('content-encoding') : headers['content-encoding'])
}

/** Chunks count as the user would get them, decompressed: a gzip header is no first byte. */
async function drain(source: ChunkReader, encoding: string | null, reading: ReadOptions): Promise<Returned> {
  const { firstByte, timeoutMs, signal, onChunk } = reading
  const decoder = openDecoder(encoding)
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
      const raw = asBuffer(step.value)
      // `fetch` keeps the header on a body that it has decoded. That body fails to decode, and is taken as it is.
      const pieces = decoder && Buffer.isBuffer(raw) && (await decoder.decode(raw))
      const chunk = pieces ? Buffer.concat(pieces) : raw
      const length = typeof chunk === 'string' || Buffer.isBuffer(chunk) ? chunk.length : 1
      bytes += length
      if (bytes > MAX_ANSWER_BYTES) return failed('limit', 'passed the limit of 64 MiB')
      if (length > 0) chunksMs.push(atMs)
      if (acceptedMs === undefined && (length > 0 || !pieces) && firstByte?.(chunk)) acceptedMs = atMs
      if (firstByte ? acceptedMs !== undefined : length > 0) onChunk?.()
    }
  } finally {
    over.abort(true)
    stopListening()
    decoder?.close()
  }
}

/**
 * Reads `value` to its end if it is a Response, or a stream under `consume`. Call it as soon as the function returns.
 */
export async function readReturned(value: unknown, reading: ReadOptions): Promise<Returned> {
  const endMs = now()
  const error = statusError(value)
  const parts = listParts(value)
  const responses = parts.filter(isUnreadResponse)
  const iterables = parts.filter(findStream)
  const streams = iterables.filter((part) => part === value || isWorthReading(part, reading))
  if (streams.length > 0 && !reading.consume) return { endMs: null, error, unread: true }
  if (responses.length + streams.length === 0) {
    const isOpaque = parts.some((part) => !isResponse(part))
    return { endMs, error, mayHold: iterables.length > 0 ? 'iterable' : isOpaque ? 'closure' : undefined }
  }
  const reads = await Promise.all([
    ...responses.map((response) => drain(openClone(response), readEncoding(response), reading)),
    ...streams.map((part) => drain(open(findStream(part)?.() as Stream), readEncoding(part), reading)),
  ])
  const [last] = reads.toSorted((a, b) => (b.endMs ?? Number.MAX_VALUE) - (a.endMs ?? Number.MAX_VALUE)) as [Returned]
  const chunksMs = reads.flatMap((read) => read.chunksMs ?? []).sort((a, b) => a - b)
  const [acceptedMs] = reads.flatMap((read) => read.acceptedMs ?? []).sort((a, b) => a - b)
  return { ...last, chunksMs, acceptedMs, error: error ?? last.error }
}
