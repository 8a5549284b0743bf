// A model of how long a server takes for a call. `fitProfile` estimates its parameters, and the fake daemon follows it.

import type { TokenWeights } from '../protocol/prompt/token-estimate.ts'
import type { ProviderName } from '../protocol/provider-names.ts'
import { formatShare } from './format.ts'

/** The conditions under which a profile was fitted. */
export interface FitConditions {
  /** The API through which the server was measured. */
  provider: ProviderName
  /** The model that was measured. */
  model: string
  /** The server's software, such as Ollama, if it could be identified. */
  server: string | null
  /** The version that the server reported. */
  serverVersion: string | null
  /** The hash of the model's weights, if the server reports one. */
  digest: string | null
  /** The model's quantization, such as Q8_0, if the server reports it. */
  quantization: string | null
  /** The context length in effect, in tokens. */
  contextLength: number | null
  /** The machine that ran the server. */
  hardware: string | null
  /** When the fit was made, as an ISO date. */
  measuredAt: string
  /** The number of calls that the fit made. */
  calls: number
  /** The longest prompt that was measured. */
  promptTokens: number
  /** The highest concurrency that was measured. */
  streams: number
  /** The twin's typical relative error on prompts that were not in the fit, such as 0.08. Older profiles lack it. */
  error?: number
  /** `conditions.machineWait` during the fit, if it could be read. */
  machineWait?: number
  /** Reasons to fit again: an error above 15%, or a busy machine. Older profiles lack it. */
  warnings?: { code: 'poor-fit' | 'busy-machine'; message: string }[]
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
  /** The generation rate at the start of the context, in tokens per second. */
  tokPerSec: number
  /** The part of the time to the first token that does not depend on the prompt, in milliseconds. */
  ttftMs: number
}

/** The result of `fitProfile`, and the content of a profile file. */
export interface FittedProfile extends Pace {
  /** The version of the file's format. */
  formatVersion: number
  /** Identifies the file as a profile. */
  kind: 'profile'
  /** The time to load the model, in milliseconds. */
  loadMs: number
  /** The number of calls that the server handles at once. */
  slots: number
  /** The server, model and hardware that were measured. */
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

export function describeFit(fit: FitConditions): string {
  const { model, server, serverVersion, hardware, measuredAt, error = null, warnings = [] } = fit
  const doubts = { 'busy-machine': '; on a busy machine', 'poor-fit': `; ${formatShare(error, -1)} off in its check` }
  const software = server && ` on ${[server, serverVersion].filter(Boolean).join(' ')}`
  return `${model}${software ?? ''} (${hardware ?? 'hardware unknown'}; fitted ${measuredAt.slice(0, 10)}${warnings.map(({ code }) => doubts[code]).join('')})`
}
