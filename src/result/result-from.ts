import * as v from 'valibot'
import type { Metrics } from '../metrics/table.ts'
import { ollamaName } from '../providers/ollama-host.ts'
import { type Located, locate } from '../store/json-values.ts'
import { parseResult } from '../store/results.ts'
import { fail } from '../support/errors.ts'
import { isObject } from '../support/json.ts'
import { type Share, share } from '../support/quantities.ts'
import { quote } from '../support/text.ts'
import { strict, text, validate } from '../support/validate.ts'
import { buildResult } from './build.ts'
import type { Call } from './call.ts'
import { answerOfFinal, importCalls, importedMetrics } from './import.ts'
import { unknownSetup } from './setup.ts'
import type { BenchmarkResult } from './types.ts'

export interface ImportOptions {
  /** Keeps only this model's calls. Needed when the source has several. */
  model?: string
  name?: string
  task?: string
  hardware?: string
  /** @default 0 */
  maxErrorRate?: Share
}

const importOptions = v.partial(strict({ model: text, name: text, task: text, hardware: text, maxErrorRate: share }))

/** The metrics of one Ollama final object. No client clock saw it, so the client's metrics are `null`. */
export const measure = (final: object): Metrics => importedMetrics(answerOfFinal(final, 'measure(): the argument'))

/**
 * A result from calls that were made elsewhere: Ollama's final objects, or a file of them as JSON, JSON Lines or a saved
 * stream; an answer of /bankml/metrics; or a saved result.
 */
export function resultFrom(source: string | object, options: ImportOptions = {}): BenchmarkResult {
  const { values, name } = locate(source, 'resultFrom()')
  return resultOfValues(values, name, options)
}

export function resultOfValues(values: Located[], name: string, options: ImportOptions): BenchmarkResult {
  const { model, ...labels } = validate(importOptions, options, 'resultFrom()')
  const first = values[0]?.value
  if (values.length === 1 && isObject(first) && 'formatVersion' in first) return parseResult(first, name)

  const all = importCalls(values, name)
  const models = [
    ...new Map(all.flatMap(({ answer }) => (answer?.model ? [[ollamaName(answer.model), answer.model]] : []))).values(),
  ]
  const chosen = model ? models.filter((candidate) => ollamaName(candidate) === ollamaName(model)) : models
  if (chosen.length !== 1 && models.length > 0) {
    fail(`${name} holds calls to ${models.map(quote).join(', ')}. Choose one with the \`model\` option.`)
  }
  const kept = all.filter(({ answer }) => !answer?.model || ollamaName(answer.model) === ollamaName(chosen[0] ?? ''))

  const calls = kept.map(
    (call, i): Call => ({
      run: i + 1,
      listed: null,
      streamed: false,
      lagMs: 0,
      span: null,
      metrics: call.answer && importedMetrics(call.answer, call.energyJ),
      failure: call.failure,
      model: null,
      digest: call.answer?.digest ?? null,
      chunks: 0,
    }),
  )
  const provider = kept.some((call) => call.answer && call.bankml) ? 'bankml' : 'ollama'
  return buildResult({ ...unknownSetup(provider), model: chosen[0] ?? model ?? null }, calls, {
    ...labels,
    source: 'import',
  })
}
