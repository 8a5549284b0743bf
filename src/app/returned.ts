// What an app's function returns is part of its run: a route answers with a Response long before its body has ended.

import { Buffer } from 'node:buffer'
import type { Readable } from 'node:stream'
import { type Failure, MAX_ANSWER_BYTES } from '../protocol/exchange.ts'
import { onAbort, unlessAborted } from '../support/abort.ts'
import { now, sleep } from '../support/clock.ts'
import { asObject, asText, isObject } from '../support/json.ts'
import { onDemand } from '../support/on-demand.ts'
import { clip } from '../support/text.ts'
import type { ObservePlan } from './plan.ts'

/** Its times are on the clock of the calls. */
export interface Returned {
  /** `null` when it was not read to its end. */
  endMs: number | null
  /** When it broke, or was given up on. */
  brokeMs?: number
  /** When each chunk came; absent for a plain value. */
  chunksMs?: number[]
  /** When the first came that `firstByte` accepted. */
  acceptedMs?: number
  error?: Failure
  unread?: boolean
}

interface Reading extends Pick<ObservePlan, 'consume' | 'firstByte' | 'timeoutMs'> {
  signal: AbortSignal
  /** Is told of each chunk that can be the first byte. */
  onChunk?(): void
}

interface Source {
  next(): Promise<{ done?: boolean; value?: unknown }>
  stop(): unknown
}

type Stream = ReadableStream | AsyncIterable<unknown>

/** Where clients and the AI SDK keep the stream in the object that they give. */
const STREAM_FIELDS = ['textStream', 'stream', 'body', 'data']

function isUnreadStream(value: unknown): value is Stream {
  if (typeof value !== 'object' || value === null || !(Symbol.asyncIterator in value || 'getReader' in value))
    return false
  return !onDemand('node:stream').Readable.isDisturbed(value as Readable) && !asObject(value).readableEnded
}

/** Asking the AI SDK for its stream branches it, so that is left until the stream is to be read. */
function findStream(value: unknown): (() => Stream) | undefined {
  if (isUnreadStream(value)) return () => value
  if (!isObject(value) || isResponse(value)) return undefined
  const field = STREAM_FIELDS.find((name) => name in value && (name === 'textStream' || isUnreadStream(value[name])))
  return field ? () => value[field] as Stream : undefined
}

function open(stream: Stream): Source {
  if ('getReader' in stream) {
    const reader = stream.getReader()
    return { next: () => reader.read(), stop: () => reader.cancel() }
  }
  const { Readable } = onDemand('node:stream')
  const iterator = stream[Symbol.asyncIterator]()
  // A Node stream's iterator would only return after its next chunk.
  return {
    next: () => iterator.next(),
    stop: () => (stream instanceof Readable ? stream.destroy() : iterator.return?.()),
  }
}

const isResponse = (value: object): value is Response => 'bodyUsed' in value && 'clone' in value && 'status' in value

/** The caller can still read the response itself. */
function openClone(response: Response): Source {
  const source = open(response.clone().body as Stream)
  const { body } = response
  // node-fetch's clone would stall once the original, which nobody is reading, has filled its buffer.
  const buffering = asObject(asObject(body)._readableState)
  if (buffering.highWaterMark) buffering.highWaterMark = MAX_ANSWER_BYTES
  return { next: source.next, stop: () => Promise.all([source.stop(), body?.cancel?.()]) }
}

/** Also in what supertest, axios, got and undici give. */
function statusError(value: unknown): Failure | undefined {
  const { status, statusCode = status, headers } = asObject(value)
  if (typeof statusCode !== 'number' || statusCode < 400 || !isObject(headers)) return undefined
  return { kind: 'http', status: statusCode, message: `The function returned HTTP ${statusCode}.` }
}

const asBuffer = (chunk: unknown) =>
  ArrayBuffer.isView(chunk) ? Buffer.from(chunk.buffer, chunk.byteOffset, chunk.byteLength) : chunk

async function drain(source: Source, { firstByte, timeoutMs, signal, onChunk }: Reading): Promise<Returned> {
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
      // A stream that never waits would keep the timer from firing.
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

/** Reads `value` to its end, if it has one and may be read. Call it as soon as the function has returned. */
export async function readReturned(value: unknown, reading: Reading): Promise<Returned> {
  const endMs = now()
  const error = statusError(value)
  if (isObject(value) && isResponse(value) && !value.bodyUsed && value.body && !value.body.locked) {
    const read = await drain(openClone(value), reading)
    return { ...read, error: error ?? read.error }
  }
  const stream = findStream(value)
  if (!stream) return { endMs, error }
  if (!reading.consume) return { endMs: null, error, unread: true }
  const read = await drain(open(stream()), reading)
  return { ...read, error: error ?? read.error }
}
