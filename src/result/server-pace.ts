// How long a server takes over a call. The fake daemon plays this, and fitProfile finds its numbers.

import type { TokenWeights } from '../protocol/prompt/token-estimate.ts'
import type { ProviderName } from '../protocol/provider-names.ts'

/** What was measured, where, and how far. */
export interface FitConditions {
  provider: ProviderName
  model: string
  server: string | null
  serverVersion: string | null
  digest: string | null
  quantization: string | null
  contextLength: number | null
  hardware: string | null
  measuredAt: string
  calls: number
  /** The longest prompt, and the most calls at once. */
  promptTokens: number
  streams: number
}

/** A profile's fields that say how a prompt's length, the cache and other calls change the pace. */
export interface Scaling {
  /** Adds the prompt's tokens at this rate to `ttftMs`. @default the prompt takes no time */
  promptTokPerSec?: number
  /** The start that a prompt shares with an earlier one is not evaluated again. @default false */
  prefixCache?: boolean
  /** How many earlier prompts the cache holds. @default one for each slot */
  cachedPrompts?: number
  /** The rate at which cached tokens are passed over. @default they take no time */
  cachedTokPerSec?: number
  /** The depth in tokens at which the prompt rate, and `tokPerSec`, have fallen to half. @default they never fall */
  promptHalvedAt?: number
  outputHalvedAt?: number
  /** Other rates, for a prompt with fewer than `under` tokens to evaluate. The first that applies counts. */
  smallBatches?: readonly { under: number; tokPerSec: number; halvedAt?: number }[]
  /** How much of a call's time each other call in a slot adds to it: 1 where they share one processor. @default 0 */
  sharing?: number
  /** @default a token for every four characters of the prompt as JSON */
  tokens?: TokenWeights
}

export interface Pace extends Scaling {
  tokPerSec: number
  ttftMs: number
}

/** As `fitProfile` gives it, and as its file holds it. */
export interface FittedProfile extends Pace {
  formatVersion: number
  kind: 'profile'
  loadMs: number
  slots: number
  fit: FitConditions
}

/** Each token attends to all before it, so the time for a stretch of tokens grows with its mean depth. */
export const meanDepth = (from: number, to: number): number => (from + to) / 2

export function timePrompt(pace: Omit<Pace, 'tokPerSec'>, tokens: number, cached: number): number {
  const { smallBatches, cachedTokPerSec = Infinity } = pace
  const usual = { tokPerSec: pace.promptTokPerSec, halvedAt: pace.promptHalvedAt }
  const { tokPerSec = Infinity, halvedAt = Infinity } =
    smallBatches?.find(({ under }) => tokens - cached < under) ?? usual
  const evaluating = ((tokens - cached) / tokPerSec) * (1 + meanDepth(cached, tokens) / halvedAt)
  return pace.ttftMs + 1000 * (evaluating + cached / cachedTokPerSec)
}

export const timeOutput = (
  { tokPerSec, outputHalvedAt = Infinity }: Pace,
  promptTokens: number,
  tokens: number,
): number => ((1000 * tokens) / tokPerSec) * (1 + meanDepth(promptTokens, promptTokens + tokens) / outputHalvedAt)

export function describeFit({ model, server, serverVersion, hardware, measuredAt }: FitConditions): string {
  const software = server && ` on ${[server, serverVersion].filter(Boolean).join(' ')}`
  return `${model}${software ?? ''} (${hardware ?? 'hardware unknown'}; fitted ${measuredAt.slice(0, 10)})`
}
