import type { Answer } from '../providers/answer.ts'
import { toMicros } from '../support/clock.ts'
import { clientRate, gapsOf, rate } from './client-times.ts'
import { costOf, type Price } from './cost.ts'
import type { Metrics } from './table.ts'

export interface Circumstances {
  /** What the client's clock saw; `null` when there was none, or its times mean nothing. */
  clock: { streamed: boolean; wallMs: number | null } | null
  /** The prompt may have come from a cache. */
  cacheAllowed: boolean
  maxTokens: number | null
  price?: Price
  energyJ: number | null
}

const AT_THE_CAP = ['length', 'max_tokens', 'max_output_tokens']

/** The metrics of one call. A result then gives `tokPerSec` and `ttftMs` one source for all its calls. */
export function metricsOf(answer: Answer, { clock, cacheAllowed, maxTokens, price, energyJ }: Circumstances): Metrics {
  const { outputs, promptTokens, cachedTokens, outputTokens, reasoningTokens, loadMs, promptEvalMs, evalMs } = answer
  const seen = clock?.streamed ? outputs : []

  const evalTokens = answer.evalTokens ?? outputTokens ?? 0
  const serverTokPerSec = evalTokens < 2 ? null : rate(evalTokens, evalMs)
  const clientTokPerSec = clock?.streamed ? clientRate(answer) : null
  const computedTokens =
    promptTokens === null || (cacheAllowed && cachedTokens === null) ? null : promptTokens - (cachedTokens ?? 0)

  // A lone final object holds no text, so there the count says whether there was output: one token is only the stop.
  const hadOutput = outputs.length > 0 || (!clock && (outputTokens ?? 0) > (answer.finishReason === 'stop' ? 1 : 0))
  const clientTtftMs = seen[0]?.atMs ?? null
  const serverTtftMs = hadOutput && promptEvalMs ? Math.round(((loadMs ?? 0) + promptEvalMs) * 1e6) / 1e6 : null

  return {
    tokPerSec: serverTokPerSec ?? clientTokPerSec,
    serverTokPerSec,
    clientTokPerSec,
    promptTokPerSec: rate(computedTokens, promptEvalMs),
    ttftMs: clientTtftMs ?? serverTtftMs,
    clientTtftMs,
    serverTtftMs,
    overheadMs: clientTtftMs !== null && serverTtftMs !== null ? toMicros(clientTtftMs - serverTtftMs) : null,
    firstAnswerMs: seen.find(({ reasoning }) => !reasoning)?.atMs ?? null,
    latencyMs: clock && answer.done ? (outputs.at(-1)?.atMs ?? null) : null,
    wallMs: answer.done ? (clock?.wallMs ?? null) : null,
    loadMs,
    promptEvalMs,
    evalMs,
    serverTotalMs: answer.serverTotalMs,
    promptTokens,
    cachedTokens,
    outputTokens,
    reasoningTokens,
    costUsd: costOf(answer, price),
    energyJ,
    joulesPerToken: energyJ !== null && outputTokens && outputTokens >= 1 ? energyJ / outputTokens : null,
    gapsMs: gapsOf(seen),
    finishReason: answer.done ? answer.finishReason : 'abandoned',
    cut:
      AT_THE_CAP.includes(answer.finishReason ?? '') || (outputTokens ?? 0) >= (maxTokens || Number.POSITIVE_INFINITY),
  }
}
