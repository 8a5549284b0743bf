import { formatShare } from '../../result/format.ts'
import type { Conditions } from '../../result/types.ts'
import { plain } from '../../support/text.ts'

const CONDITION_LABELS = {
  model: 'model',
  digest: 'digest',
  quantization: 'quantization',
  contextLength: 'context',
  gpuShare: 'GPU share',
  server: 'server',
  serverVersion: 'server version',
  slots: 'slots',
  hardware: 'hardware',
  maxTokens: 'token cap',
  temperature: 'temperature',
  promptHash: 'prompt hash',
  promptCache: 'prompt cache',
  mode: 'mode',
  concurrency: 'streams',
  rate: 'rate',
  endpoint: 'endpoint',
  proxy: 'proxy',
  twin: 'twin',
  pace: 'pace',
} satisfies Partial<Record<keyof Conditions, string>>

type TrackedConditions = Record<string, string | number | null>

/** The conditions that a message names whenever they differ between two measurements. */
export const trackedConditions = (conditions: Conditions): TrackedConditions =>
  Object.fromEntries(
    (Object.keys(CONDITION_LABELS) as (keyof typeof CONDITION_LABELS)[]).map((key) => [key, conditions[key]]),
  )

function show(key: string, value: TrackedConditions[string] = null): string {
  if (value === null) return 'unknown'
  if (key === 'gpuShare') return formatShare(Number(value))
  return key === 'digest' ? String(value).slice(0, 12) : String(value)
}

/** Describes each condition that differs, keyed by its name. */
export function conditionChanges(before: TrackedConditions, after: TrackedConditions): Map<string, string> {
  return new Map(
    Object.entries(CONDITION_LABELS)
      .filter(([key]) => key in before && before[key] !== after[key])
      .map(([key, label]) => [key, plain(`${label} ${show(key, before[key])} → ${show(key, after[key])}`)]),
  )
}
