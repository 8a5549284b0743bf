import type { Dialect } from '../protocol/dialect.ts'
import { findRoute } from '../protocol/dialects/index.ts'
import type { Exchange, Read } from '../protocol/exchange.ts'
import type { FakeRequest, Script } from '../protocol/fake-answers/script.ts'
import { frameText } from '../protocol/frames.ts'
import type { JsonObject } from '../support/json.ts'
import type { CheckedFault } from './fault-options.ts'

/** A response before it is sent: its status, its headers, and each chunk with the time at which it is due. */
export interface PlannedResponse {
  status: number
  headers: Record<string, string>
  reads: Read[]
  /** What follows the last chunk: a clean end, a dropped connection, or silence. */
  ending: 'end' | 'drop' | 'hang'
  endMs: number
}

const JSON_TYPE = { 'content-type': 'application/json; charset=utf-8' }

export const planJson = (status: number, body: unknown, atMs = 0, headers = {}): PlannedResponse => ({
  status,
  headers: { ...JSON_TYPE, ...headers },
  reads: [[atMs, JSON.stringify(body)]],
  ending: 'end',
  endMs: atMs,
})

export const errorBody = (dialect: Dialect, message: string, type = 'api_error'): JsonObject =>
  dialect.writeError(message, type).body

function errorFrame(dialect: Dialect, message: string): string {
  const { body, event } = dialect.writeError(message, 'api_error')
  return frameText(dialect.framing, JSON.stringify(body), event)
}

export function planScript(script: Script, dialect: Dialect, asking: FakeRequest, streamed: boolean): PlannedResponse {
  const { opening, chunks, closing, whole } = dialect.write(script, asking)
  if (!streamed) return planJson(200, whole, script.endMs)
  const reads: Read[] = [
    ...script.outputs.map(({ atMs }, i): Read => [atMs, chunks[i] ?? '']).filter(([, text]) => text),
    [script.endMs, closing],
  ]
  return {
    status: 200,
    headers: { 'content-type': dialect.framing === 'sse' ? 'text/event-stream' : 'application/x-ndjson' },
    reads: reads.map(([atMs, text], i) => [atMs, i === 0 ? opening + text : text]),
    ending: 'end',
    endMs: script.endMs,
  }
}

/** Whether a recorded response has the route and streaming mode of a request, so that it can be sent unchanged. */
export const isSameRoute = (exchange: Exchange, path: string, streamed: boolean): boolean =>
  findRoute(exchange.path) === findRoute(path) && exchange.streamed === streamed

export const planRecorded = ({ status, contentType, reads, failure, endMs }: Exchange): PlannedResponse => ({
  status: status ?? 200,
  headers: { 'content-type': contentType },
  reads,
  ending: failure ? (failure.kind === 'timeout' ? 'hang' : 'drop') : 'end',
  endMs,
})

export const appliesToCall = ({ calls, after = 0, every = 1 }: CheckedFault, call: number): boolean =>
  call > after && (call - after) % every === 0 && (calls?.includes(call) ?? true)

export function withFault(
  planned: PlannedResponse,
  fault: CheckedFault,
  dialect: Dialect,
  streamed: boolean,
): PlannedResponse {
  const delayed = (from: number, ms: number): PlannedResponse => ({
    ...planned,
    reads: planned.reads.map(([atMs, text], i) => [i < from ? atMs : atMs + ms, text]),
    endMs: planned.endMs + ms,
  })
  if (fault.type === 'rate-limit') {
    const body = errorBody(dialect, 'Rate limit reached (a fault of the fake daemon).', 'rate_limit_error')
    return planJson(429, body, 0, { 'retry-after': String(fault.retryAfterSec ?? 1) })
  }
  if (fault.type === 'throttle') return delayed(0, fault.delayMs)

  // Never send the final chunk, or a short answer would finish before the fault.
  const kept = planned.reads.slice(0, Math.max(0, Math.min(fault.afterChunks ?? 1, planned.reads.length - 1)))
  const endMs = planned.reads[kept.length]?.[0] ?? planned.endMs
  if (fault.type === 'stall')
    return fault.ms === undefined ? { ...planned, reads: kept, ending: 'hang', endMs } : delayed(kept.length, fault.ms)
  if (fault.type === 'drop') return { ...planned, reads: kept, ending: 'drop', endMs }
  const message = fault.message ?? 'The model stopped (a fault of the fake daemon).'
  return streamed
    ? { ...planned, reads: [...kept, [endMs, errorFrame(dialect, message)]], ending: 'end', endMs }
    : planJson(500, errorBody(dialect, message), endMs)
}
