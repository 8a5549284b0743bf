import type { CallKind } from '../protocol/dialect.ts'
import type { Extent } from '../stats/extent.ts'
import type { CallSummary } from './call-summary.ts'
import type { Prices } from './metrics/cost.ts'

/** What one step requests. Sizes are for a single call, in bytes of UTF-8. */
export interface StepShape {
  /** The step's name: a label from the `steps` option, or else its model's name. */
  step: string
  /** Whether the step generates, embeds or reranks. */
  kind: CallKind
  /** The models that the step's requests name. */
  models: string[]
  /** Short hashes of the step's instructions, which identify it after an edit. */
  mark: string
  /** Short hashes of how its instructions begin and end, which identify it after a large addition. */
  ends?: string
  /** How many calls the step makes in a run. */
  calls: Extent
  /** How many of the step's calls start together with its first. */
  atOnce: Extent
  /** The token cap of its calls, or `null` if any call has none. */
  maxTokens: Extent | null
  /** Whether any of its calls asks for a stream. */
  streamed: boolean
  /** The size of the system prompt. */
  systemBytes: Extent
  /** The size of the tool definitions. */
  toolBytes: Extent
  /** The size of the other messages. */
  messageBytes: Extent
  /** The size of the prompt prefix common to all its calls. `null` unless it made two or more generating calls. */
  prefixBytes: number | null
  /** The steps that had always answered before this one started, without those that it waits for only indirectly. */
  waitsFor: string[]
  /** The alphabetically first step of those that start together with it. `null` if that is this step. */
  startsWith: string | null
}

/** What an app's runs request from their models. It contains no timings, machine details or prompt text. */
export interface CallShape {
  /** How many calls a run makes, not counting attempts that were retried. */
  calls: Extent
  /** Whether the app sends its first byte before the answer has ended. `null` if it was too quick to tell. */
  streamsThrough: boolean | null
  /** The app's steps, sorted by name. */
  steps: StepShape[]
  /** Estimated tokens, settings and order for each input, which a call snapshot judges. Older results lack it. */
  summary?: CallSummary
  /** The measurement's `prices` option, by which a call snapshot prices its prompts. */
  prices?: Prices
}

/** A default step name without its number, which leaves the model's name. */
export const withoutNumber = (step: string): string => step.replace(/ #\d+$/, '')

/** Whether the step has a default name, which may pass to another step when one is added. */
export const isNamedByModel = ({ step, models }: Pick<StepShape, 'step' | 'models'>): boolean =>
  models.includes(withoutNumber(step))
