// From the calls of a fit to the numbers of a profile.

import { countCached, countFeatures, TOKEN_FEATURES, type TokenWeights } from '../../protocol/token-estimate.ts'
import { meanDepth, type Pace } from '../../result/server-pace.ts'
import { fitWeights } from '../../stats/least-squares.ts'
import type { Span } from '../../stats/spans.ts'
import { median } from '../../stats/summary.ts'
import { fail } from '../../support/errors.ts'
import type { Sounding } from './sounder.ts'

export const round = (value: number): number => Number(value.toPrecision(4))

const middle = (values: (number | null)[]) => median(values) ?? 0

export function estimateTokens(all: readonly Sounding[]): TokenWeights {
  const points = all.map(({ prompt, promptTokens }) => {
    const counts = countFeatures(prompt)
    return { features: TOKEN_FEATURES.map((name) => counts[name]), value: promptTokens }
  })
  const weights = fitWeights(points)
  return Object.fromEntries(TOKEN_FEATURES.map((name, i) => [name, round(weights[i] ?? 0)])) as TokenWeights
}

/** A term that never adds this share of a time is noise. */
const LEAST_SHARE = 0.01

/** Each group is of like calls. Its middle one stands for it, so that a stall moves nothing. */
export function estimatePace(groups: readonly Sounding[][], tokens: TokenWeights, prefixCache: boolean): Pace {
  const typical = groups.flatMap(
    (group) => group.toSorted((a, b) => a.ttftMs - b.ttftMs)[Math.floor((group.length - 1) / 2)] ?? [],
  )
  const deepest = Math.max(...typical.map(({ promptTokens }) => promptTokens))
  const [ttftMs = 0, perToken = 0, perDepth = 0, perCached = 0] = fitWeights(
    typical.map(({ prompt, promptTokens: all, shared, ttftMs }) => {
      const cached = prefixCache ? countCached(prompt, all, shared, tokens) : 0
      return { features: [1, all - cached, (all - cached) * meanDepth(cached, all), cached], value: ttftMs }
    }),
  )

  const timed = groups.filter((group) => group.some(({ tokenMs }) => tokenMs))
  if (timed.length === 0)
    fail(
      'fitProfile(): no answer was streamed for long enough to time its tokens. A proxy may be buffering, or the model stops at once.',
    )
  const [tokenMs = 0, tokenPerDepth = 0] = fitWeights(
    timed.map((group) => ({
      features: [
        1,
        middle(group.map(({ promptTokens, outputTokens }) => meanDepth(promptTokens, promptTokens + outputTokens))),
      ],
      value: middle(group.map((one) => one.tokenMs)),
    })),
  )
  // A rate needs a time at no depth, however small.
  const [promptMs, outputMs] = [perToken || perDepth, tokenMs || tokenPerDepth]
  const halvedAt = (ms: number, growth: number) =>
    growth * deepest > LEAST_SHARE * ms ? round(ms / growth) : undefined
  return {
    tokPerSec: round(1000 / outputMs),
    outputHalvedAt: halvedAt(outputMs, tokenPerDepth),
    ttftMs: round(ttftMs),
    promptTokPerSec: promptMs ? round(1000 / promptMs) : undefined,
    promptHalvedAt: halvedAt(promptMs, perDepth),
    cachedTokPerSec: perCached ? round(1000 / perCached) : undefined,
    prefixCache,
    tokens,
  }
}

/** The most answers that were flowing at once. Only the middle of each counts, since one ends as the next begins. */
export function countAtOnce(batch: readonly Sounding[]): number {
  const spans = batch.map(({ flowing: [from, to] }): Span => [from + (to - from) / 10, to - (to - from) / 10])
  return Math.max(1, ...spans.map(([at]) => spans.filter(([from, to]) => from <= at && at < to).length))
}
