import type { Dialect } from '../protocol/dialect.ts'
import { findRoute } from '../protocol/dialects/index.ts'
import type { Exchange, Read } from '../protocol/exchange.ts'
import type { Asking, Script } from '../protocol/fake-answers/script.ts'
import { frameText } from '../protocol/frames.ts'
import type { JsonObject } from '../support/json.ts'
import type { CheckedFault } from './fault-options.ts'

/** An answer as it will go over the wire. */
export interface Play {
  status: number
  headers: Record<string, string>
  reads: Read[]
  /** After the last read: a clean end, a dropped connection, or silence. */
  ending: 'end' | 'drop' | 'hang'
  endMs: number
}

const JSON_TYPE = { 'content-type': 'application/json; charset=utf-8' }

export const jsonPlay = (status: number, body: unknown, atMs = 0, headers = {}): Play => ({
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

export function playOfScript(script: Script, dialect: Dialect, asking: Asking, streamed: boolean): Play {
  const { opening, chunks, closing, whole } = dialect.write(script, asking)
  if (!streamed) return jsonPlay(200, whole, script.endMs)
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

/** Whether a recorded answer is already in the form that a request asks for. */
export const isSameRoute = (exchange: Exchange, path: string, streamed: boolean): boolean =>
  findRoute(exchange.path) === findRoute(path) && exchange.streamed === streamed

export const playOfExchange = ({ status, contentType, reads, failure, endMs }: Exchange): Play => ({
  status: status ?? 200,
  headers: { 'content-type': contentType },
  reads,
  ending: failure ? (failure.kind === 'timeout' ? 'hang' : 'drop') : 'end',
  endMs,
})

export const hits = ({ calls, after = 0, every = 1 }: CheckedFault, call: number): boolean =>
  call > after && (call - after) % every === 0 && (calls?.includes(call) ?? true)

export function withFault(play: Play, fault: CheckedFault, dialect: Dialect, streamed: boolean): Play {
  const delayed = (from: number, ms: number): Play => ({
    ...play,
    reads: play.reads.map(([atMs, text], i) => [i < from ? atMs : atMs + ms, text]),
    endMs: play.endMs + ms,
  })
  if (fault.type === 'rate-limit') {
    const body = errorBody(dialect, 'Rate limit reached (a fault of the fake daemon).', 'rate_limit_error')
    return jsonPlay(429, body, 0, { 'retry-after': String(fault.retryAfterSec ?? 1) })
  }
  if (fault.type === 'throttle') return delayed(0, fault.delayMs)

  // The terminal frame is always held back, or a short answer would escape the fault.
  const kept = play.reads.slice(0, Math.max(0, Math.min(fault.afterChunks ?? 1, play.reads.length - 1)))
  const endMs = play.reads[kept.length]?.[0] ?? play.endMs
  if (fault.type === 'stall')
    return fault.ms === undefined ? { ...play, reads: kept, ending: 'hang', endMs } : delayed(kept.length, fault.ms)
  if (fault.type === 'drop') return { ...play, reads: kept, ending: 'drop', endMs }
  const message = fault.message ?? 'The model stopped (a fault of the fake daemon).'
  return streamed
    ? { ...play, reads: [...kept, [endMs, errorFrame(dialect, message)]], ending: 'end', endMs }
    : jsonPlay(500, errorBody(dialect, message), endMs)
}
