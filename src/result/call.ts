import { type Decoded, decode, listPartialOutputs } from '../protocol/decode.ts'
import type { CallKind } from '../protocol/dialect.ts'
import type { Exchange, Failure } from '../protocol/exchange.ts'
import { measureSilence } from '../protocol/hang-up.ts'
import type { Fingerprint } from '../protocol/prompt/fingerprint.ts'
import type { Span } from '../stats/spans.ts'
import type { Readings } from './metrics/call-facts.ts'
import { findPrice, type Price, type Prices } from './metrics/cost.ts'
import { type Metrics, measureCall } from './metrics/metrics.ts'
import { describeUnfinished, type Unfinished } from './metrics/unfinished.ts'

/** A call's place in an app's run. */
export interface Place {
  kind: CallKind
  model: string | null
  step: string
}

/** A call's place in a workload. */
export interface RowMark {
  row: number
  tag?: string
  turn?: number
  askedPromptTokens?: number
  askedOutputTokens?: number
}

/** One call as it was taken: the exchange, and what was noted around it. A recording stores these. */
export interface RawCall {
  /** Whether the server listed the model just before. */
  listed: boolean | null
  maxTokens: number | null
  readings: Readings
  /** An app's own request. A benchmark's is the same for all its calls, and is stored once. */
  request?: Fingerprint
  place?: Place
  mark?: RowMark
  /** It is no sample: it generates nothing, or the `model` option leaves it out. */
  ignored?: boolean
  /** It is from a recording of format 1, which has one short placeholder for any text. */
  unsized?: boolean
  /** What a failed call decoded to, before its text was scrubbed. */
  failure?: Failure
  exchange: Exchange
}

/** One call once decoded. Its reads are gone, so that long runs stay small. */
export interface Call
  extends Pick<RawCall, 'listed' | 'ignored' | 'mark'>,
    Pick<Exchange, 'streamed' | 'lagMs' | 'lateMs' | 'fake' | 'twin'> {
  /** When the call began and ended; `null` when no true clock saw it. */
  span: Span | null
  /** Its own span holds under a fake of any speed, where it still tells the order of the calls. */
  place?: Place & { span: Span }
  metrics?: Metrics
  /** Whether it paid for a load, where that has been worked out already. */
  cold?: boolean | null
  failure?: Failure
  unfinished?: Unfinished
  /** The model's name in the answer. */
  servedModel: string | null
  digest: string | null
  /** How many chunks held output. */
  chunks: number
  /** The call as a recording keeps it, while one is being made. */
  raw?: RawCall
}

/** The spans that a clock saw, earliest first. */
export const listSpans = (calls: readonly Call[]): Span[] =>
  calls.flatMap(({ span }) => (span ? [span] : [])).sort((a, b) => a[0] - b[0])

/** The options that a call's metrics depend on. */
export interface Terms {
  promptCache?: 'miss' | 'allow' | null
  sharesPrefix?: boolean
  price?: Price
  prices?: Prices
}

export function readCall(
  raw: RawCall,
  { answer, failure }: Decoded,
  { promptCache, sharesPrefix = false, price: ofSamples, prices }: Terms,
): Call {
  const { listed, ignored, place, readings, maxTokens, exchange } = raw
  const { streamed, lagMs, fake, twin, startMs, endMs } = exchange
  const wallMs = exchange.failure || exchange.abandoned ? null : endMs
  const silenceMs = answer && !answer.done ? measureSilence(exchange, answer.outputs) : undefined
  const clock = fake === 'scaled' ? null : { streamed, wallMs, silenceMs }
  const price = findPrice(prices, place?.model) ?? findPrice(prices, answer?.model) ?? (ignored ? undefined : ofSamples)
  const span: Span = [startMs, startMs + endMs]
  const cacheAllowed = promptCache !== 'miss' || sharesPrefix
  return {
    listed,
    ignored,
    streamed,
    lagMs,
    lateMs: exchange.lateMs,
    mark: raw.mark,
    fake,
    twin,
    span: clock && span,
    place: place && { ...place, span },
    metrics: answer && measureCall({ answer, clock, cacheAllowed, maxTokens, price, readings, unsized: raw.unsized }),
    failure,
    unfinished: answer?.done
      ? undefined
      : describeUnfinished(exchange, answer?.outputs ?? listPartialOutputs(exchange), failure, maxTokens),
    servedModel: answer?.model ?? null,
    digest: answer?.digest ?? null,
    chunks: answer?.outputs.length ?? 0,
  }
}

export const readRecordedCall = (raw: RawCall, terms: Terms): Call =>
  readCall(raw, raw.failure ? { failure: raw.failure } : decode(raw.exchange), terms)
