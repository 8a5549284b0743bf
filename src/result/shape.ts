import type { CallKind } from '../protocol/dialect.ts'

/** A quantity that may vary between runs or calls. */
export interface Extent {
  min: number
  median: number
  max: number
}

export const SIZES = ['systemBytes', 'toolBytes', 'messageBytes'] as const

/** What one step asks for. Its sizes are those of one call, in UTF-8. */
export interface StepShape extends Record<(typeof SIZES)[number], Extent> {
  step: string
  kind: CallKind
  models: string[]
  /** Short hashes of its instructions, by which it is found again after an edit. */
  mark: string
  /** In a run. */
  calls: Extent
  /** The most of its own calls that start together. */
  atOnce: Extent
  /** `null` where a call has no cap. */
  maxTokens: Extent | null
  streamed: boolean
  /** The opening of the prompt that all its calls share; `null` with one call, or no generation. */
  prefixBytes: number | null
  /** The steps that had answered when it began, less those that these wait for. */
  waitsFor: string[]
  /** Of the other steps that start together with it, the one whose name sorts before all, its own too. */
  startsWith: string | null
}

/** What an app's runs ask of their models. It holds no time, no machine and no text. */
export interface CallShape {
  /** In a run, without the attempts that were retried. */
  calls: Extent
  /** The first byte leaves before the answer has ended; `null` where the answer came too quickly to tell. */
  streamsThrough: boolean | null
  steps: StepShape[]
}

/** Whether the step is named after its model, so that its name may pass to another when a step is added. */
export const isNamedByModel = ({ step, models }: StepShape): boolean => models.includes(step.replace(/ #\d+$/, ''))

/** Every step that `name` waits for, directly or through others. */
export function listAwaited(steps: readonly StepShape[], name: string): Set<string> {
  const direct = new Map(steps.map(({ step, waitsFor }) => [step, waitsFor]))
  const awaited = new Set(direct.get(name))
  for (const step of awaited) for (const earlier of direct.get(step) ?? []) awaited.add(earlier)
  return awaited
}

/** The longest chain of steps that each wait for the one before. */
export function countInARow(steps: readonly StepShape[]): number {
  const byDepth = steps.map((one) => ({ ...one, size: listAwaited(steps, one.step).size }))
  const depths = new Map<string, number>()
  for (const { step, waitsFor } of byDepth.sort((a, b) => a.size - b.size))
    depths.set(step, 1 + Math.max(0, ...waitsFor.map((earlier) => depths.get(earlier) ?? 0)))
  return Math.max(0, ...depths.values())
}
