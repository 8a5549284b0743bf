import { type Answer, inMs, type Output } from '../../protocol/answer.ts'
import { findLongestGap } from '../../protocol/hang-up.ts'
import { splitChoices } from '../../protocol/settle.ts'
import { toMicros } from '../../support/micros.ts'
import type { RateDoubt } from './client-rate.ts'
import type { ModelPrice } from './cost.ts'
import { listGaps } from './flushes.ts'
import { rate } from './rate.ts'

/** What the meters read around a call, by name. */
export type Readings = Record<string, number | null>

/** What a call's metrics are worked out from. */
export interface CallFacts {
  answer: Answer
  /** What the client's clock saw; `null` when there was none, or its times mean nothing. */
  clock: { streamed: boolean; wallMs: number | null; silenceMs?: number } | null
  /** The prompt may have come from a cache. */
  cacheAllowed: boolean
  maxTokens: number | null
  price?: ModelPrice
  readings: Readings
  /** Its texts were not kept at their size. */
  unsized?: boolean
}

/** With what several metrics need, worked out once. */
export interface TimedFacts extends CallFacts {
  clientRate: number | RateDoubt | null
}

/** The chunks of output whose own times the client saw. */
export const timedOutputs = ({ answer, clock }: CallFacts): Output[] => (clock?.streamed ? answer.outputs : [])

export const clientTtft = (call: CallFacts): number | null => timedOutputs(call)[0]?.atMs ?? null

/** The silence before a hang-up is a gap that had not ended. It counts once it is the longest. */
export function gapsWithSilence(call: CallFacts): number[] {
  const outputs = timedOutputs(call)
  // Unlike `flatMap`, this leaves no spare room in a list that is kept for every call.
  const gaps = ([] as number[]).concat(...splitChoices(outputs).map(listGaps))
  const silenceMs = call.clock?.silenceMs ?? 0
  return gaps.length > 0 && silenceMs > findLongestGap(outputs) ? [...gaps, silenceMs] : gaps
}

export function serverTtft({ answer, clock }: CallFacts): number | null {
  const { outputs, outputTokens, finishReason, loadMs, promptEvalMs } = answer
  // A lone final object holds no text, so there the count says whether there was output: one token is only the stop.
  const countsOutput = !clock && (outputTokens ?? 0) > (finishReason === 'stop' ? 1 : 0)
  if (!promptEvalMs || (outputs.length === 0 && !countsOutput)) return null
  return inMs((loadMs ?? 0) + promptEvalMs, 1)
}

export function overhead(call: CallFacts): number | null {
  const [client, server] = [clientTtft(call), serverTtft(call)]
  return client === null || server === null ? null : toMicros(client - server)
}

export function serverRate({ answer }: CallFacts): number | null {
  const tokens = answer.evalTokens ?? answer.outputTokens ?? 0
  return tokens < 2 ? null : rate(tokens, answer.evalMs)
}

export const streamRate = ({ clientRate }: TimedFacts): number | null =>
  typeof clientRate === 'number' ? clientRate : null

/** Where the server does not count its cache hits, a reading may say how many tokens of its template were cached. */
export function promptRate({ answer, cacheAllowed, readings: { preambleTokens = 0 } }: CallFacts): number | null {
  const { promptTokens, promptEvalMs } = answer
  const cachedTokens = answer.cachedTokens ?? (cacheAllowed ? null : preambleTokens)
  if (promptTokens === null || cachedTokens === null) return null
  // A server evaluates the last token of a cached prompt again, at the pace of generation.
  return promptTokens - cachedTokens < 2 ? null : rate(promptTokens - cachedTokens, promptEvalMs)
}

export const latency = ({ answer, clock }: CallFacts): number | null =>
  clock && answer.done ? (answer.outputs.at(-1)?.atMs ?? null) : null

export function energyPerToken({ answer: { outputTokens }, readings: { energyJ = null } }: CallFacts): number | null {
  return energyJ !== null && outputTokens && outputTokens >= 1 ? energyJ / outputTokens : null
}
