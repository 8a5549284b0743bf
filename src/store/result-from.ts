import * as v from 'valibot'
import { canonicalModel, isSameModel } from '../protocol/model-name.ts'
import { buildResult, type Labels } from '../result/build/build.ts'
import { selectCalls } from '../result/build/select.ts'
import type { Call } from '../result/call.ts'
import type { Metrics } from '../result/metrics/metrics.ts'
import { unknownSetup } from '../result/setup.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { fail } from '../support/errors.ts'
import { isObject, withoutUndefined } from '../support/json.ts'
import { type Fraction, fraction } from '../support/quantities.ts'
import { quote } from '../support/text.ts'
import { strict, text, validate } from '../support/validate.ts'
import { type Located, locate } from './files/json-values.ts'
import { importCalls, importedMetrics, readFinal } from './import.ts'
import { parseResult } from './results.ts'

/** Options of `resultFrom()`. */
export interface ImportOptions {
  /** Keep only the calls to this model. Required when the source has calls to several models. */
  model?: string
  /** The result's name in reports. */
  name?: string
  /** A label for the kind of work that the calls did, shown with the result's conditions. */
  task?: string
  /** A description of the machine that served the calls, shown with the result's conditions. */
  hardware?: string
  /** The fraction of calls that may fail before a budget fails. @default 0 */
  maxErrorRate?: Fraction
}

const importOptions = v.partial(strict({ model: text, name: text, task: text, hardware: text, maxErrorRate: fraction }))

/**
 * Computes the metrics of one of Ollama's final objects (`done: true`). Client-timed metrics are `null`.
 *
 * @example
 * measure({ done: true, eval_count: 100, eval_duration: 2e9 }).tokPerSec // 50
 */
export const measure = (final: object): Metrics => importedMetrics(readFinal(final, 'measure(): the argument'))

/**
 * Builds a result from calls that were made elsewhere. The source is Ollama's final objects, a gateway's log, a response
 * of /bankml/metrics or a saved result, given as a value or as the path of a file (JSON, JSON Lines or a saved stream).
 *
 * @example
 * resultFrom('finals.jsonl', { model: 'llama3.2' }).stats.tokPerSec?.median
 */
export function resultFrom(source: string | object, options: ImportOptions = {}): BenchmarkResult {
  const { values, name } = locate(source, 'resultFrom()')
  return importResult(values, name, options)
}

/** Narrows a saved result to the calls to one model. Throws if it has none. */
export function keepModel(result: BenchmarkResult, model: string | undefined, name: string): BenchmarkResult {
  const saved = result.conditions.model
  if (!model || (saved && isSameModel(saved, model))) return result
  if (result.runs.length > 0) return { ...selectCalls(result, { model }), name: result.name }
  return fail(
    `${name} is a result of ${quote(saved ?? 'an unknown model')}, and not of ${quote(model)}. Leave out "model".`,
  )
}

const relabel = (
  result: BenchmarkResult,
  { name, ...labels }: Pick<Labels, 'name' | 'task' | 'hardware' | 'maxErrorRate'>,
): BenchmarkResult => ({
  ...result,
  name: name ?? result.name,
  conditions: { ...result.conditions, ...withoutUndefined(labels) },
})

export function importResult(values: Located[], name: string, options: ImportOptions): BenchmarkResult {
  const { model, ...labels } = validate(importOptions, options, 'resultFrom()')
  const first = values[0]?.value
  if (values.length === 1 && isObject(first) && 'formatVersion' in first)
    return relabel(keepModel(parseResult(first, name), model, name), labels)

  const all = importCalls(values, name)
  const models = [
    ...new Map(
      all.flatMap(({ answer }) => (answer?.model ? [[canonicalModel(answer.model), answer.model]] : [])),
    ).values(),
  ]
  const chosen = model ? models.filter((candidate) => isSameModel(candidate, model)) : models
  if (chosen.length !== 1 && models.length > 0) {
    fail(`${name} holds calls to ${models.map(quote).join(', ')}. Choose one with the \`model\` option.`)
  }
  const kept = all.filter(({ answer }) => !answer?.model || isSameModel(answer.model, chosen[0] ?? ''))

  const calls = kept.map(
    (call): Call => ({
      listed: null,
      streamed: false,
      lagMs: 0,
      span: null,
      metrics: call.answer && importedMetrics(call.answer, call.energyJ, call.times),
      failure: call.failure,
      servedModel: null,
      digest: call.answer?.digest ?? null,
      chunks: 0,
    }),
  )
  const isLog = kept.some((call) => call.answer && call.times)
  const provider = isLog ? 'openai' : kept.some((call) => call.answer && call.bankml) ? 'bankml' : 'ollama'
  const setup = { ...unknownSetup(provider), model: chosen[0] ?? model ?? null }
  const runs = calls.map((call, i) => ({ number: i + 1, calls: [call] }))
  return buildResult(setup, runs, { ...labels, source: 'import' })
}
