// A model of how long a server takes for a call. `fitProfile` estimates its parameters, and the fake daemon follows it.

import type { TokenWeights } from '../protocol/prompt/token-estimate.ts'
import type { ProviderName } from '../protocol/provider-names.ts'

/** The conditions under which a profile was fitted. */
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
  /** The longest prompt that was measured. */
  promptTokens: number
  /** The highest concurrency that was measured. */
  streams: number
}

/** How prompt length, the prompt cache and concurrent calls change a profile's speed. */
export interface Scaling {
  /** Adds the prompt's tokens at this rate to `ttftMs`. @default the prompt takes no time */
  promptTokPerSec?: number
  /** Whether to skip evaluating the prefix that a prompt shares with an earlier one. @default false */
  prefixCache?: boolean
  /** How many earlier prompts the cache holds. @default one for each slot */
  cachedPrompts?: number
  /** The rate at which cached tokens are read. @default they take no time */
  cachedTokPerSec?: number
  /** The context depth, in tokens, at which `promptTokPerSec` has halved. @default it never falls */
  promptHalvedAt?: number
  /** The context depth, in tokens, at which `tokPerSec` has halved. @default it never falls */
  outputHalvedAt?: number
  /** Other rates, for a prompt with fewer than `under` tokens to evaluate. The first that applies counts. */
  smallBatches?: readonly { under: number; tokPerSec: number; halvedAt?: number }[]
  /** The fraction by which each concurrent call lengthens a call: 1 if they share one processor. @default 0 */
  sharing?: number
  /** How a prompt's tokens are estimated. @default one token for every four characters of its JSON */
  tokens?: TokenWeights
}

export interface Pace extends Scaling {
  tokPerSec: number
  ttftMs: number
}

/** The result of `fitProfile`, and the content of a profile file. */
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
