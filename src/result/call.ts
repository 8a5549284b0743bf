import { emptyAnswer } from '../protocol/answer.ts'
import { type Decoded, decode, listPartialOutputs } from '../protocol/decode.ts'
import type { CallKind } from '../protocol/dialect.ts'
import { findDialect, isNewerDialect } from '../protocol/dialects/index.ts'
import type { Exchange, Failure } from '../protocol/exchange.ts'
import { measureSilence } from '../protocol/hang-up.ts'
import type { Fingerprint } from '../protocol/prompt/fingerprint.ts'
import type { Span } from '../stats/spans.ts'
import type { Readings } from './metrics/call-facts.ts'
import { type Bill, findPrice, type Price, type Prices, readBill, usesPriceList } from './metrics/cost.ts'
import { type Metrics, measureCall } from './metrics/metrics.ts'
import { describeUnfinished, type Unfinished } from './metrics/unfinished.ts'

/** The role of a call in an app's run. */
export interface CallRole {
  kind: CallKind
  model: string | null
  step: string
  /** A hash that all rounds of the step share, though each round has its own name. Old recordings lack it. */
  key?: string
  /** The app closed the call because another attempt at the same request had answered. */
  superseded?: boolean
  /** The run did not wait for the call. */
  background?: boolean
  /** Earlier releases did not see calls on its route. A recording does not store this. */
  newerRoute?: boolean
  /** The call differs from its recording, and was answered under `match: 'step'`. Nothing about it was measured. */
  edited?: boolean
}

/** The workload row that a call was made from. */
export interface RowInfo {
  /** The number of the workload's row that was sent. */
  row: number
  /** The row's label. */
  tag?: string
  /** The turn of the conversation, counted from 1. */
  turn?: number
  /** The prompt length that the workload asked for, in tokens. */
  askedPromptTokens?: number
  /** The answer length that the workload asked for, in tokens. */
  askedOutputTokens?: number
}

/** A call before decoding: the HTTP exchange, and what was observed around it. A recording stores these. */
export interface RawCall {
  /** Whether the server listed the model as loaded just before the call. */
  listed: boolean | null
  maxTokens: number | null
  readings: Readings
  /** Set for an app's call. A benchmark stores its request once, since all its calls share it. */
  request?: Fingerprint
  place?: CallRole
  mark?: RowInfo
  /** The call is not a sample: it generates no text, or the `model` option excludes it. */
  ignored?: boolean
  /** The call is from a format 1 recording, which replaced all text with one placeholder, so text sizes are unknown. */
  unsized?: boolean
  /** A failed call's error, as decoded before its text was scrubbed. */
  failure?: Failure
  exchange: Exchange
}

/** A decoded call. It drops the response body, so that long measurements use little memory. */
export interface Call
  extends Pick<RawCall, 'listed' | 'ignored' | 'mark'>,
    Pick<Exchange, 'streamed' | 'lagMs' | 'lateMs' | 'fake' | 'twin'> {
  /** When the call started and ended; `null` if a fake answered at a scaled speed. */
  span: Span | null
  /** `place.span` is set even at a scaled speed, where it still gives the order of the calls. */
  place?: CallRole & { span: Span }
  metrics?: Metrics
  /** Whether the call had to load the model, if that is already known. */
  cold?: boolean | null
  /** Present if the call is to be priced from the bundled list. */
  bill?: Bill
  /** The cost at list prices, which takes the place of the one in `metrics`. */
  listCostUsd?: number
  failure?: Failure
  unfinished?: Unfinished
  /** The model's name in the answer. */
  servedModel: string | null
  digest: string | null
  /** How many chunks held output. */
  chunks: number
  /** The undecoded call, kept only while a recording is being made. */
  raw?: RawCall
}

/** The spans of the calls that were timed, earliest first. */
export const listSpans = (calls: readonly Call[]): Span[] =>
  calls.flatMap(({ span }) => (span ? [span] : [])).sort((a, b) => a[0] - b[0])

/** The options that a call's metrics depend on. */
export interface MetricOptions {
  promptCache?: 'miss' | 'allow' | null
  sharesPrefix?: boolean
  price?: Price | 'list'
  prices?: Prices
}

/** A superseded call is no failure, however long it had been silent. It is an answer that the app abandoned. */
const excuseSuperseded = ({ place, exchange }: RawCall, decoded: Decoded): Decoded =>
  place?.superseded && decoded.failure
    ? { answer: { ...emptyAnswer(), outputs: listPartialOutputs(exchange) } }
    : decoded

export function readCall(
  raw: RawCall,
  decoded: Decoded,
  { promptCache, sharesPrefix = false, price: ofSamples, prices }: MetricOptions,
): Call {
  const isEdited = raw.place?.edited && !decoded.failure
  const { answer, failure } = excuseSuperseded(raw, isEdited ? { answer: { ...emptyAnswer(), done: true } } : decoded)
  const { listed, ignored, place, readings, maxTokens, exchange } = raw
  const { streamed, lagMs, fake, twin, startMs, endMs } = exchange
  const wallMs = exchange.failure || exchange.abandoned ? null : endMs
  const silenceMs = answer && !answer.done ? measureSilence(exchange, answer.outputs) : undefined
  const clock = fake === 'scaled' || place?.edited ? null : { streamed, wallMs, silenceMs }
  const ownPrice = findPrice(prices, place?.model) ?? findPrice(prices, answer?.model)
  const price = ownPrice ?? (ignored || ofSamples === 'list' ? undefined : ofSamples)
  const wantsList = !ownPrice && (ofSamples === 'list' || usesPriceList(prices))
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
    place: place && { ...place, span, ...(isNewerDialect(findDialect(exchange.path)) && { newerRoute: true }) },
    metrics: answer && measureCall({ answer, clock, cacheAllowed, maxTokens, price, readings, unsized: raw.unsized }),
    bill: wantsList && answer && !answer.costUsd ? readBill(answer) : undefined,
    failure,
    unfinished: answer?.done
      ? undefined
      : describeUnfinished(exchange, answer?.outputs ?? listPartialOutputs(exchange), failure, maxTokens),
    servedModel: answer?.model ?? null,
    digest: answer?.digest ?? null,
    chunks: answer?.outputs.length ?? 0,
  }
}

export const readRecordedCall = (raw: RawCall, terms: MetricOptions): Call =>
  readCall(raw, raw.failure ? { failure: raw.failure } : decode(raw.exchange), terms)
