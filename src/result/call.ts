import type { Price } from '../metrics/cost.ts'
import { metricsOf } from '../metrics/of-answer.ts'
import type { Metrics } from '../metrics/table.ts'
import type { Decoded } from '../providers/decode.ts'
import type { Exchange, Failure } from '../transport/exchange.ts'

/** One call as it was taken: the exchange, and what was noted around it. A recording stores these. */
export interface RawCall {
  /** From 1; 0 for a warm-up. */
  run: number
  /** Whether the server listed the model just before. */
  listed: boolean | null
  energyJ: number | null
  maxTokens: number | null
  exchange: Exchange
}

/** One call once decoded. Its reads are gone, so that long runs stay small. */
export interface Call extends Pick<RawCall, 'run' | 'listed'>, Pick<Exchange, 'streamed' | 'lagMs' | 'fake'> {
  /** When the call began and ended; `null` when no true clock saw it. */
  span: [startMs: number, endMs: number] | null
  metrics?: Metrics
  failure?: Failure
  model: string | null
  digest: string | null
  /** How many chunks held output. */
  chunks: number
}

/** The spans that a clock saw, earliest first. */
export const spansOf = (calls: readonly Call[]): [startMs: number, endMs: number][] =>
  calls.flatMap(({ span }) => (span ? [span] : [])).sort((a, b) => a[0] - b[0])

export function readCall(raw: RawCall, { answer, failure }: Decoded, cacheAllowed: boolean, price?: Price): Call {
  const { run, listed, energyJ, maxTokens, exchange } = raw
  const { streamed, lagMs, fake, startMs, endMs } = exchange
  const wallMs = exchange.failure || exchange.abandoned ? null : endMs
  const clock = fake === 'scaled' ? null : { streamed, wallMs }
  return {
    run,
    listed,
    streamed,
    lagMs,
    fake,
    span: clock && [startMs, startMs + endMs],
    metrics: answer && metricsOf(answer, { clock, cacheAllowed, maxTokens, price, energyJ }),
    failure,
    model: answer?.model ?? null,
    digest: answer?.digest ?? null,
    chunks: answer?.outputs.length ?? 0,
  }
}
