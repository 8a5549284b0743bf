// What an app's runs request, input by input. This is what a call snapshot stores and judges.

import type { CostSettings } from '../protocol/costs/settings.ts'
import type { CallKind } from '../protocol/dialect.ts'
import type { ProviderName } from '../protocol/provider-names.ts'
import type { Extent } from '../stats/extent.ts'

/** The parts of a prompt. */
export const PROMPT_PARTS = ['systemTokens', 'toolTokens', 'schemaTokens', 'messageTokens', 'mediaTokens'] as const

/** The same tokens, by what the provider's cache does with them. A long write is kept for an hour or more. */
export const CACHE_PARTS = ['cacheReadTokens', 'cacheWriteTokens', 'longCacheWriteTokens', 'uncachedTokens'] as const

/** `retries` are the attempts that got no answer. */
export const AMOUNTS = ['calls', 'retries', ...PROMPT_PARTS, ...CACHE_PARTS] as const

/** A sum over a step's calls in one run. Tokens are estimates. */
export type Amount = (typeof AMOUNTS)[number]

/** What one step requests for one input. Each extent covers that input's runs. */
export interface StepUsage extends Record<Amount, Extent> {
  /** The most expensive value that its calls give each setting. */
  settings: CostSettings
  /** The cheapest value of each setting in which its calls differ. `null` stands for leaving the setting out. */
  cheapestSettings: Record<string, CostSettings[string] | null>
  /** Why the cache cannot reuse more of its prompts. */
  uncachedBecause: string | null
  /** Whether any of its calls asks for a stream. */
  streamed: boolean
  /** Whether the run did not wait for it. */
  background: boolean
  /** Whether the app stops reading its answer early. `null` if the answer came too quickly to tell. */
  aborted: boolean | null
  /** How many of its calls start together in every run. */
  atOnce: number
  /** The most of its calls that were in flight at once. It depends on timing, so it is not stored. */
  mostInFlight?: number
  /** The steps that always answer before it starts, without those that it waits for only indirectly. */
  waitsFor: string[]
  /** The alphabetically first step of those that start together with it. `null` if that is this step. */
  startsWith: string | null
}

/** One step, over all the inputs. The rounds of a loop are one step. */
export interface StepSummary {
  step: string
  kind: CallKind
  model: string | null
  /** The API that its requests are written for. */
  provider: ProviderName
  /** Whether `step` is a label from the `steps` option. */
  labelled: boolean
  /** Its output schema's name or its tools, which tell a reader which step a default name stands for. */
  hint: string | null
  /** Short hashes of its instructions, which identify it after an edit. */
  hashes: string
  /** How each setting that routes a request to its cache varies: `constant`, `varies by run` or `varies by call`. */
  cacheRouting: CostSettings
  /** In how many runs it reused a connection. `null` without connections, or with too few runs to tell. */
  reusesConnection: 'mostly' | 'sometimes' | 'never' | null
}

/** The runs of one input. */
export interface InputSummary {
  /** What `inputId` returned, or else a hash of the input. */
  id: string
  /** Its name in messages, such as `input 3`. It depends on the order of the inputs, so it is not stored. */
  label?: string
  runs: number
  /** Whether the app sends its first byte before the answer has ended. `null` if it was too quick to tell. */
  streamsThrough: boolean | null
  /** The steps that it reaches, by name. */
  usage: Record<string, StepUsage>
}

export interface CallSummary {
  /** Sorted by id. */
  inputs: InputSummary[]
  /** Sorted by name. */
  steps: StepSummary[]
}
