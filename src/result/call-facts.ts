import { type Answer, inMs, type Output } from '../protocol/answer.ts'
import { findLongestGap } from '../protocol/hang-up.ts'
import { toMicros } from '../support/micros.ts'
import { clientRate, listGaps, rate } from './client-times.ts'
import type { ModelPrice } from './cost.ts'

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
}

/** The chunks of output whose own times the client saw. */
export const timedOutputs = ({ answer, clock }: CallFacts): Output[] => (clock?.streamed ? answer.outputs : [])

export const clientTtft = (call: CallFacts): number | null => timedOutputs(call)[0]?.atMs ?? null

/** The silence before a hang-up is a gap that had not ended. It counts once it is the longest. */
export function gapsWithSilence(call: CallFacts): number[] {
  const outputs = timedOutputs(call)
  const gaps = listGaps(outputs)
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

export const streamRate = ({ answer, clock }: CallFacts): number | null => (clock?.streamed ? clientRate(answer) : null)

export function promptRate({ answer, cacheAllowed }: CallFacts): number | null {
  const { promptTokens, cachedTokens, promptEvalMs } = answer
  if (promptTokens === null || (cacheAllowed && cachedTokens === null)) return null
  return rate(promptTokens - (cachedTokens ?? 0), promptEvalMs)
}

export function energyPerToken({ answer: { outputTokens }, readings: { energyJ = null } }: CallFacts): number | null {
  return energyJ !== null && outputTokens && outputTokens >= 1 ? energyJ / outputTokens : null
}
