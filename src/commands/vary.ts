// The `vary` option of `sweep` and `rank`.

import { DEFAULTS } from '../engine/options.ts'
import type { BenchmarkOptions } from '../request/options.ts'
import { type Plan, planEndpoint } from '../request/plan.ts'
import { synthetic } from '../request/workloads.ts'
import { fail } from '../support/errors.ts'
import { asObject, isObject, type JsonObject } from '../support/json.ts'
import { quote, suggest } from '../support/text.ts'
import { matching, validate, wholeNumber } from '../support/validate.ts'
import type { Length } from '../workload/synthetic.ts'

const VARIABLE = [
  'model',
  'provider',
  'url',
  'prompt',
  'messages',
  'input',
  'system',
  'mode',
  'maxTokens',
  'contextLength',
  'temperature',
  'seed',
  'body',
  'promptCache',
  'concurrency',
  'rate',
  'workload',
  'inputTokens',
] as const

type Variable = (typeof VARIABLE)[number]

type Varied = BenchmarkOptions & { inputTokens: number }

export type Vary = { [K in Variable]?: readonly Exclude<Varied[K], undefined>[] }

export const varySchema = matching<JsonObject>('an object such as { contextLength: [2048, 8192] }', isObject)

export function readVary(vary: JsonObject, caller: string): { option: Variable; values: unknown[] } {
  const [first, ...others] = Object.entries(vary)
  if (!first || others.length > 0)
    return fail(`${caller}: "vary" takes exactly one option, so that each difference has one cause.`)
  const [name, values] = first
  const option =
    VARIABLE.find((known) => known === name) ??
    fail(`${caller}: cannot vary ${quote(name)}. ${suggest(name, VARIABLE)}`)
  if (!Array.isArray(values) || values.length === 0)
    return fail(`${caller}: "vary.${option}" must be a non-empty list of values.`)
  return { option, values }
}

/** The benchmark options for one value. `inputTokens` is not a benchmark option, so it becomes a synthetic workload. */
export function withValue(common: JsonObject, option: Variable, value: unknown, caller: string): JsonObject {
  if (option !== 'inputTokens') return { ...common, [option]: value }
  const { kind = 'synthetic', ...others } = asObject(common.workload)
  if (kind !== 'synthetic' || Array.isArray(common.workload) || common.prompt || common.messages)
    fail(`${caller}: "vary.inputTokens" makes up its own prompts. Give no prompt, and no workload but synthetic().`)
  const length = (others.outputTokens ?? common.maxTokens ?? DEFAULTS.maxTokens) as Length
  const outputTokens = common.endpoint === 'embeddings' ? undefined : length
  const inputTokens = validate(wholeNumber(1), value, `${caller}: a value of "vary.inputTokens"`)
  return { ...common, workload: synthetic({ ...others, inputTokens, outputTokens }) }
}

/** A value as reports show it. An address loses its credentials, and a prompt or an object is numbered. */
export function showValue(option: Variable, value: unknown, index: number, plan: Plan): string | number | null {
  if (option === 'url') return planEndpoint(plan).display
  const isPrivate =
    option === 'prompt' || option === 'input' || option === 'system' || (value && typeof value === 'object')
  if (isPrivate) return `#${index + 1}`
  return ((option === 'inputTokens' ? value : (plan[option] ?? value)) ?? null) as string | number | null
}
