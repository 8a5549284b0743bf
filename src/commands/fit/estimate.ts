// Estimates a profile's parameters from the probe calls.

import { countCached, countFeatures, TOKEN_FEATURES, type TokenWeights } from '../../protocol/prompt/token-estimate.ts'
import { meanDepth, type Pace, timePrompt } from '../../result/server-pace.ts'
import { fitWeights } from '../../stats/least-squares.ts'
import type { Span } from '../../stats/spans.ts'
import { median } from '../../stats/summary.ts'
import { fail } from '../../support/errors.ts'
import { withoutUndefined } from '../../support/json.ts'
import type { FitCall } from './prober.ts'

export const round = (value: number): number => Number(value.toPrecision(4))

export function estimateTokens(all: readonly FitCall[]): TokenWeights {
  const points = all.map(({ prompt, promptTokens }) => {
    const counts = countFeatures(prompt)
    return { features: TOKEN_FEATURES.map((name) => counts[name]), value: promptTokens }
  })
  const weights = fitWeights(points)
  return Object.fromEntries(TOKEN_FEATURES.map((name, i) => [name, round(weights[i] ?? 0)])) as TokenWeights
}

/** A term that never contributes this fraction of the time is treated as noise. */
const NOISE_FRACTION = 0.01

/** Converts the time per token in an empty context, and its growth with each token of context, to a profile's rate. */
function toRate(tokenMs: number, growthMs: number, deepest: number) {
  // The fitted time in an empty context can be zero, which would give an infinite rate.
  const ms = tokenMs || growthMs
  const halvedAt = growthMs * deepest > NOISE_FRACTION * ms ? round(ms / growthMs) : undefined
  return ms ? { tokPerSec: round(1000 / ms), halvedAt } : undefined
}

interface PromptTiming {
  tokens: number
  cached: number
  ttftMs: number
}

type PromptPace = Omit<Pace, 'tokPerSec'>

/** Candidate limits for a small batch, in tokens. The survey makes calls above and below each. */
const SMALL_BATCHES = [32, 64]
/** A single prompt rate is used if its root-mean-square relative error is no more than this. */
const MAX_SINGLE_RATE_ERROR = 0.1

/**
 * Fits TTFT to prompt size. Some servers process small batches more slowly: llama.cpp on a CPU has one threshold for
 * the weights and another for attention. So the per-token and per-depth terms each get a second coefficient, used below
 * `tokenUnder` and `depthUnder` new tokens.
 */
function fitPrompts(
  points: readonly PromptTiming[],
  tokenUnder: number,
  depthUnder: number,
  deepest: number,
): PromptPace {
  const split = (amount: number, isSmall: boolean) => (isSmall ? [0, amount] : [amount, 0])
  const [ttftMs = 0, perCached = 0, perToken = 0, perSmallToken = 0, perDepth = 0, perSmallDepth = 0] = fitWeights(
    points.map(({ tokens, cached, ttftMs }) => {
      const fresh = tokens - cached
      const depths = fresh * meanDepth(cached, tokens)
      const features = [1, cached, ...split(fresh, fresh < tokenUnder), ...split(depths, fresh < depthUnder)]
      return { features, value: ttftMs }
    }),
  )
  const rateUnder = (under: number) =>
    toRate(under <= tokenUnder ? perSmallToken : perToken, under <= depthUnder ? perSmallDepth : perDepth, deepest)
  const smallBatches = SMALL_BATCHES.flatMap((under) => {
    const rate = (under === tokenUnder || under === depthUnder) && rateUnder(under)
    return rate ? withoutUndefined({ under, ...rate }) : []
  })
  const usual = rateUnder(Infinity)
  return {
    ttftMs: round(ttftMs),
    promptTokPerSec: usual?.tokPerSec,
    promptHalvedAt: usual?.halvedAt,
    smallBatches: smallBatches.length > 0 ? smallBatches : undefined,
    cachedTokPerSec: perCached ? round(1000 / perCached) : undefined,
  }
}

function estimatePrompts(points: readonly PromptTiming[], deepest: number): PromptPace {
  const attempt = (tokenUnder: number, depthUnder: number) => {
    const pace = fitPrompts(points, tokenUnder, depthUnder, deepest)
    const errors = points.map(({ tokens, cached, ttftMs }) => timePrompt(pace, tokens, cached) / ttftMs - 1)
    return { pace, error: Math.hypot(...errors) / Math.sqrt(errors.length) }
  }
  const single = attempt(0, 0)
  const others = SMALL_BATCHES.flatMap((one) => SMALL_BATCHES.map((other) => attempt(one, other)))
  const [best = single] = others.sort((a, b) => a.error - b.error)
  return single.error > MAX_SINGLE_RATE_ERROR && best.error < single.error / 2 ? best.pace : single.pace
}

function estimateOutput(groups: readonly FitCall[][], deepest: number) {
  const points = groups.flatMap((group) => {
    const value = median(group.map(({ tokenMs }) => tokenMs))
    const depths = group.map(({ promptTokens, outputTokens }) => meanDepth(promptTokens, promptTokens + outputTokens))
    return value ? { features: [1, median(depths) ?? 0], value } : []
  })
  const [tokenMs = 0, growthMs = 0] = fitWeights(points)
  return (
    toRate(tokenMs, growthMs, deepest) ??
    fail(
      'fitProfile(): no answer was streamed for long enough to time its tokens. A proxy may be buffering, or the model stops at once.',
    )
  )
}

/** Each group contains similar calls. Only its median call is used, so that one stall does not affect the fit. */
export function estimatePace(groups: readonly FitCall[][], weights: TokenWeights, prefixCache: boolean): Pace {
  const points = groups
    .flatMap((group) => group.toSorted((a, b) => a.ttftMs - b.ttftMs)[Math.floor((group.length - 1) / 2)] ?? [])
    .map(({ prompt, promptTokens: tokens, shared, ttftMs }) => ({
      tokens,
      cached: prefixCache ? countCached(prompt, tokens, shared, weights) : 0,
      ttftMs,
    }))
  const deepest = Math.max(...points.map(({ tokens }) => tokens))
  const { tokPerSec, halvedAt } = estimateOutput(groups, deepest)
  return { tokPerSec, outputHalvedAt: halvedAt, ...estimatePrompts(points, deepest), prefixCache, tokens: weights }
}

/**
 * The most answers that were streaming at once. Each answer's ends are trimmed, because consecutive answers can appear
 * to overlap slightly.
 */
export function countAtOnce(batch: readonly FitCall[]): number {
  const spans = batch.map(({ outputSpan: [from, to] }): Span => [from + (to - from) / 10, to - (to - from) / 10])
  return Math.max(1, ...spans.map(([at]) => spans.filter(([from, to]) => from <= at && at < to).length))
}
