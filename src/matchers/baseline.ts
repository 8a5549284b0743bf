import * as v from 'valibot'
import { thisMachine } from '../meters/hardware.ts'
import type { ComparedMetric } from '../result/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { findHistory, readHistories, updateHistory } from '../store/baseline.ts'
import type { Share } from '../support/quantities.ts'
import { plain, quote } from '../support/text.ts'
import { flag, strict, text, validate } from '../support/validate.ts'
import { judgeAgainstHistory } from '../verdict/baseline.ts'
import { baselineShortfall, chooseUsualMetrics, extendHistory, summariseRun } from '../verdict/baseline-figures.ts'
import { type Finding, unusable } from '../verdict/finding.ts'
import { DEFAULT_TOLERANCE, metricList, tolerance } from '../verdict/rule.ts'
import type { MatcherContext } from './define.ts'
import { inconclusiveOption, type RegressionOptions } from './regression.ts'
import { defineStored, locateEntry, readUpdateMode } from './stored.ts'

export interface BaselineOptions extends RegressionOptions {
  /** @default `__baselines__/<test file>.json`, beside the test */
  file?: string
  /** The entry in the file. @default the test's name */
  name?: string
  /** Histories are kept for each machine. @default the server's hardware, else this machine's */
  machine?: string
  /** The machine does not drift, so timings are judged by the tolerance alone, from the first run on. @default false */
  steady?: boolean
  /** @default '5%' */
  tolerance?: Share
  /** @default tokPerSec, ttftMs, latencyMs, promptTokens, outputTokens and costUsd; for a function also runMs, firstByteMs, calls, runPromptTokens and runCostUsd; each where it was measured */
  metrics?: readonly ComparedMetric[]
}

const NAME = 'toMatchPerfBaseline'

const schema = strict({
  ...v.partial(v.object({ file: text, name: text, machine: text, steady: flag, metrics: metricList })).entries,
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  inconclusive: inconclusiveOption,
})

async function baselineFindings(
  context: MatcherContext,
  result: BenchmarkResult,
  options: BaselineOptions = {},
): Promise<Finding[]> {
  const settings = validate(schema, options, NAME)
  const { path, name } = locateEntry(NAME, '__baselines__', result, settings)
  const key = {
    name,
    machine: settings.machine ?? result.conditions.hardware ?? thisMachine(),
    source: result.conditions.source,
  }

  const histories = readHistories(path)
  const runs = findHistory(histories, key)?.runs ?? []
  const mode = readUpdateMode(context, true)
  const history = mode === 'all' ? [] : runs
  const metrics = settings.metrics ?? chooseUsualMetrics(result, history)
  const missing = metrics.flatMap((metric) => baselineShortfall(result, metric, history) ?? [])
  if (missing.length > 0) return missing

  const where = `${plain(path)} for ${quote(key.machine)} (${key.source})`
  if (runs.length === 0 && mode === 'none') {
    const others = histories
      .filter((history) => history.name === name)
      .map(({ machine, source }) => `${quote(machine)} (${source})`)
    const remedy = 'Record one by running this job with INFERENCE_BUDGET_UPDATE=append, and keep that file.'
    const elsewhere =
      others.length > 0
        ? `\nOther machines are never compared, and it has only: ${others.join(', ')}. A "machine" label can name a pool of like runners.`
        : ''
    return [unusable(`there is no baseline in ${where}`, remedy + elsewhere)]
  }

  const run = summariseRun(result, metrics, history)
  if (history.length === 0 || mode === 'append')
    await updateHistory(path, key, (latest) => (mode === 'all' ? [run] : extendHistory(latest, run)))
  if (history.length === 0) return [{ state: 'notice', text: `baseline written to ${where}; nothing was compared` }]
  return judgeAgainstHistory(run, history, metrics, settings)
}

export const baselineMatchers = {
  /** Judges a result against this machine's earlier ones, kept in a file. It is asynchronous: await it. */
  toMatchPerfBaseline: defineStored(NAME, baselineFindings),
}
