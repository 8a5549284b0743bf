import { type Answer, inMs, type Output } from '../../protocol/answer.ts'
import { splitChoices } from '../../protocol/finish-answer.ts'
import { findLongestGap } from '../../protocol/hang-up.ts'
import { roundMs } from '../../support/round-ms.ts'
import type { RateDoubt } from './client-rate.ts'
import type { ModelPrice } from './cost.ts'
import { listGaps } from './flushes.ts'
import { rate } from './rate.ts'

/** What the meters read around a call, by name. */
export type Readings = Record<string, number | null>

/** The inputs to a call's metrics. */
export interface CallFacts {
  answer: Answer
  /** The client's timing; `null` if the call was not timed in real time. */
  clock: { streamed: boolean; wallMs: number | null; silenceMs?: number } | null
  /** The prompt may have come from a cache. */
  cacheAllowed: boolean
  maxTokens: number | null
  price?: ModelPrice
  readings: Readings
  /** The sizes of the output chunks are unknown. */
  unsized?: boolean
}

/** Adds the client rate, which several metrics use. */
export interface TimedFacts extends CallFacts {
  clientRate: number | RateDoubt | null
}

/** The output chunks whose arrival the client timed. */
export const timedOutputs = ({ answer, clock }: CallFacts): Output[] => (clock?.streamed ? answer.outputs : [])

export const clientTtft = (call: CallFacts): number | null => timedOutputs(call)[0]?.atMs ?? null

/** The gaps between chunks. The silence before a call was cancelled is added if it is longer than all of them. */
export function gapsWithSilence(call: CallFacts): number[] {
  const outputs = timedOutputs(call)
  // Unlike `flatMap`, `concat` allocates no spare capacity, and this list is kept for every call.
  const gaps = ([] as number[]).concat(...splitChoices(outputs).map(listGaps))
  const silenceMs = call.clock?.silenceMs ?? 0
  return gaps.length > 0 && silenceMs > findLongestGap(outputs) ? [...gaps, silenceMs] : gaps
}

export function serverTtft({ answer, clock }: CallFacts): number | null {
  const { outputs, outputTokens, finishReason, loadMs, promptEvalMs } = answer
  // An imported final object has no text, so its count shows whether there was output. One token may be only the stop.
  const countsOutput = !clock && (outputTokens ?? 0) > (finishReason === 'stop' ? 1 : 0)
  if (!promptEvalMs || (outputs.length === 0 && !countsOutput)) return null
  return inMs((loadMs ?? 0) + promptEvalMs, 1)
}

export function overhead(call: CallFacts): number | null {
  const [client, server] = [clientTtft(call), serverTtft(call)]
  return client === null || server === null ? null : roundMs(client - server)
}

export function serverRate({ answer }: CallFacts): number | null {
  const tokens = answer.evalTokens ?? answer.outputTokens ?? 0
  return tokens < 2 ? null : rate(tokens, answer.evalMs)
}

export const streamRate = ({ clientRate }: TimedFacts): number | null =>
  typeof clientRate === 'number' ? clientRate : null

/** If the server does not count cache hits, `preambleTokens` estimates how much of its chat template was cached. */
export function promptRate({ answer, cacheAllowed, readings: { preambleTokens = 0 } }: CallFacts): number | null {
  const { promptTokens, promptEvalMs } = answer
  const cachedTokens = answer.cachedTokens ?? (cacheAllowed ? null : preambleTokens)
  if (promptTokens === null || cachedTokens === null) return null
  // Even for a fully cached prompt the server evaluates the last token again, which says nothing of the prompt rate.
  return promptTokens - cachedTokens < 2 ? null : rate(promptTokens - cachedTokens, promptEvalMs)
}

export const latency = ({ answer, clock }: CallFacts): number | null =>
  clock && answer.done ? (answer.outputs.at(-1)?.atMs ?? null) : null

export function energyPerToken({ answer: { outputTokens }, readings: { energyJ = null } }: CallFacts): number | null {
  return energyJ !== null && outputTokens && outputTokens >= 1 ? energyJ / outputTokens : null
}
