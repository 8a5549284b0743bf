import { basename, dirname, join } from 'node:path'
import * as v from 'valibot'
import { thisMachine } from '../meters/hardware.ts'
import { countedSamples } from '../result/build.ts'
import type { HistoryLine } from '../result/entry.ts'
import { formatBare, formatChange } from '../result/format.ts'
import { type CallMetric, METRICS } from '../result/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { median } from '../stats/summary.ts'
import { type BaselineRun, findHistory, readHistories, updateHistory } from '../store/baseline.ts'
import { asResult } from '../store/given.ts'
import { fail } from '../support/errors.ts'
import type { Share } from '../support/quantities.ts'
import { count, plain, quote } from '../support/text.ts'
import { flag, strict, text, validate } from '../support/validate.ts'
import { currentScope } from '../test-scope/bridge.ts'
import { readSnapshotMode, updateMode } from '../test-scope/update-mode.ts'
import { HISTORY_LENGTH, isPast, LEAST_HISTORY, limitFrom } from '../verdict/history.ts'
import { callsWith, type Finding, shortfall, unusable } from '../verdict/judge.ts'
import { DEFAULT_METRICS, DEFAULT_TOLERANCE, metricList, tolerance } from '../verdict/rule.ts'
import { conditionChanges, watchedConditions } from '../verdict/watched.ts'
import { conclude, type MatcherContext, type MatcherOutcome } from './define.ts'
import { inconclusiveOption, type RegressionOptions } from './regression.ts'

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
  /** @default tokPerSec, ttftMs, latencyMs, promptTokens, outputTokens and costUsd, where they were measured */
  metrics?: readonly CallMetric[]
}

const NAME = 'toMatchPerfBaseline'

const schema = strict({
  ...v.partial(v.object({ file: text, name: text, machine: text, steady: flag, metrics: metricList })).entries,
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  inconclusive: inconclusiveOption,
})

type BaselineSettings = v.InferOutput<typeof schema>

const USUAL_METRICS: CallMetric[] = [...DEFAULT_METRICS, 'promptTokens', 'outputTokens', 'costUsd']

const isCount = (metric: CallMetric) => METRICS[metric].nature === 'amount'

function summariseRun({ stats, conditions }: BenchmarkResult, metrics: CallMetric[]): BaselineRun {
  const pick = (some: CallMetric[], stat: (metric: CallMetric) => number | undefined) =>
    Object.fromEntries(some.map((metric) => [metric, Number((stat(metric) ?? 0).toPrecision(6))]))
  return {
    measuredAt: conditions.measuredAt,
    conditions: watchedConditions(conditions),
    values: pick(metrics, (metric) => stats[metric]?.[METRICS[metric].typical ?? 'median']),
    highest: pick(
      metrics.filter((metric) => isCount(metric) && !METRICS[metric].exact),
      (metric) => stats[metric]?.max,
    ),
  }
}

function judge(run: BaselineRun, runs: BaselineRun[], metrics: CallMetric[], settings: BaselineSettings): Finding[] {
  const latest = runs.at(-1)
  const rule = {
    ...settings,
    steady: settings.steady ?? false,
    metrics: metrics.filter((metric) => !isCount(metric)).length,
  }
  const history: HistoryLine[] = []
  const findings = metrics.map((metric): Finding => {
    const now = run.values[metric] ?? 0
    const past = runs.flatMap(({ values }) => values[metric] ?? [])
    const typical = isCount(metric) ? (past.at(-1) ?? null) : median(past)
    // An answer's length varies with the cache prefix, so it has grown only once it passes the longest seen.
    const countLimit =
      typical === null ? null : Math.max(typical * (1 + settings.tolerance), latest?.highest[metric] ?? 0)
    const limit = isCount(metric) ? countLimit : limitFrom(metric, past, rule)
    if (!isCount(metric)) history.push({ metric, past, now, limit })

    const step = `${METRICS[metric].label} ${formatBare(metric, typical)} → ${formatBare(metric, now)}${typical ? ` (${formatChange(now / typical - 1)})` : ''}`
    if (limit === null) {
      return {
        state: settings.inconclusive === 'fail' ? 'fail' : 'notice',
        text: `${step}: inconclusive, the history has ${past.length} of the ${LEAST_HISTORY} runs it needs`,
      }
    }
    const basis = isCount(metric) ? "the baseline's limit" : `the limit from ${count(past.length, 'earlier run')}`
    const regressed = isPast(metric, now, limit)
    return {
      state: regressed ? 'fail' : 'pass',
      metric,
      text: `${step}: ${regressed ? 'regressed, past' : 'within'} ${basis}, ${formatBare(metric, limit)}`,
    }
  })
  const changes = [...conditionChanges(latest?.conditions ?? {}, run.conditions).values()]
  const changed = changes.length > 0 ? `changed since the baseline: ${changes.join(', ')}` : undefined
  const last = findings.findLast(({ state }) => state === 'fail')
  if (last) {
    const remedy = last.metric
      ? 'If this is intended, accept it with -u or INFERENCE_BUDGET_UPDATE=1.'
      : 'Add runs with INFERENCE_BUDGET_UPDATE=append, or pass steady: true.'
    last.detail = [changed && `What ${changed}.`, remedy].filter(Boolean).join('\n')
  }
  return [
    ...findings.map((finding, i) => (i === 0 ? { ...finding, history } : finding)),
    ...(changed ? [{ state: 'notice' as const, text: changed }] : []),
  ]
}

async function baselineFindings(
  context: MatcherContext,
  result: BenchmarkResult,
  settings: BaselineSettings,
): Promise<Finding[]> {
  const scope = currentScope()
  const testFile = scope?.identity.file
  const path = settings.file ?? (testFile && join(dirname(testFile), '__baselines__', `${basename(testFile)}.json`))
  const name = settings.name ?? scope?.nextName('baseline', result.name) ?? result.name ?? result.conditions.model
  if (!path || !name)
    return fail(
      `${NAME}: pass "file" and "name". They come from the test only under the Vitest plugin or the Jest set-up file.`,
    )
  const key = {
    name,
    machine: settings.machine ?? result.conditions.hardware ?? thisMachine(),
    source: result.conditions.source,
  }

  const histories = readHistories(path)
  const runs = findHistory(histories, key)?.runs ?? []
  const mode = updateMode(scope?.identity.updateMode() ?? readSnapshotMode(context), true)
  // A metric that the baseline has must still be measured, or a budget would pass on missing data.
  const usual = USUAL_METRICS.filter(
    (metric) => result.stats[metric] || (mode !== 'all' && runs.at(-1)?.values[metric] !== undefined),
  )
  const metrics = settings.metrics ?? (usual.length > 0 ? usual : DEFAULT_METRICS)
  const samples = countedSamples(result)
  const missing = metrics.flatMap((metric) => shortfall(result, metric, samples, callsWith(samples, metric)) ?? [])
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

  const run = summariseRun(result, metrics)
  const starts = runs.length === 0 || mode === 'all'
  if (starts || mode === 'append')
    await updateHistory(path, key, (latest) => (mode === 'all' ? [run] : [...latest, run].slice(-HISTORY_LENGTH)))
  return starts
    ? [{ state: 'notice', text: `baseline written to ${where}; nothing was compared` }]
    : judge(run, runs, metrics, settings)
}

export const baselineMatchers = {
  /** Judges a result against this machine's earlier ones, kept in a file. It is asynchronous: await it. */
  async toMatchPerfBaseline(
    this: MatcherContext,
    received: unknown,
    options: BaselineOptions = {},
  ): Promise<MatcherOutcome> {
    const result = asResult(received, NAME)
    if (this.isNot) fail(`${NAME} cannot be used with .not, as a snapshot cannot.`)
    return conclude(this, NAME, result, await baselineFindings(this, result, validate(schema, options, NAME)))
  },
}
