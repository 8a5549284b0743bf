import { dirname } from 'node:path'
import * as v from 'valibot'
import { thisMachine } from '../meters/hardware.ts'
import type { BaselineRun, History } from '../result/baseline-run.ts'
import { type ComparedMetric, isMetric } from '../result/metrics/metrics.ts'
import type { BenchmarkResult } from '../result/types.ts'
import { findHeadCommit } from '../revision/git.ts'
import { findHistory, readHistories, updateHistory } from '../store/baseline.ts'
import { canonical } from '../support/json.ts'
import type { Fraction } from '../support/quantities.ts'
import { plain, quote } from '../support/text.ts'
import { flag, optionalEntries, strict, text, validate } from '../support/validate.ts'
import { currentScope } from '../test-scope/bridge.ts'
import { chooseUpdate, judgeAgainstHistory, wasTooBusy } from '../verdict/baselines/baseline.ts'
import {
  baselineShortfall,
  chooseUsualMetrics,
  extendHistory,
  findLikeRun,
  isPortable,
  summariseRun,
} from '../verdict/baselines/baseline-figures.ts'
import { predatesNewerCalls, withoutNewerCalls } from '../verdict/baselines/newer-calls.ts'
import { type Finding, unusable } from '../verdict/budgets/finding.ts'
import { DEFAULT_TOLERANCE, metricList, tolerance } from '../verdict/comparisons/rule.ts'
import type { MatcherContext } from './define.ts'
import { inconclusiveOption, type RegressionOptions } from './regression.ts'
import { defineStored, locateEntry, readUpdateMode } from './stored.ts'

/** Options of `toMatchPerfBaseline`. */
export interface BaselineOptions extends RegressionOptions {
  /** The path of the baseline file. @default `__baselines__/<test file>.json`, beside the test */
  file?: string
  /** The name of the entry in the baseline file. @default the test's name */
  name?: string
  /** The label under which this machine's history is kept. @default the server's hardware, else this machine's */
  machine?: string
  /** The machine's speed is steady, so judge timings by `tolerance` alone, from the first run on. @default false */
  steady?: boolean
  /** How much worse than the baseline a metric may get. @default '5%' */
  tolerance?: Fraction
  /**
   * The metrics to judge. @default those measured of tokPerSec, ttftMs, latencyMs, promptTokens, outputTokens and
   * costUsd; for an app also runMs, firstByteMs, calls, runPromptTokens and runCostUsd
   */
  metrics?: readonly ComparedMetric[]
}

const NAME = 'toMatchPerfBaseline'

const schema = strict({
  ...optionalEntries({ file: text, name: text, machine: text, steady: flag, metrics: metricList }),
  tolerance: v.optional(tolerance, DEFAULT_TOLERANCE),
  inconclusive: inconclusiveOption,
})

type BaselineSettings = v.InferOutput<typeof schema>

const NEWER_CALLS_LEFT_OUT: Finding = {
  state: 'notice',
  text: 'this baseline is from a release that did not see some of these calls, so they are left out until -u updates it',
}

/** With no history for this machine, judges the machine-independent metrics against another machine's. */
function judgeCounts(whole: BenchmarkResult, others: History[], settings: BaselineSettings): Finding[] {
  const like = findLikeRun(
    whole,
    others.flatMap(({ runs }) => runs.at(-1) ?? []),
  )
  if (!like) return []
  const result = withoutNewerCalls(whole, [like])
  const stored = (settings.metrics ?? (Object.keys(like.values) as ComparedMetric[])).filter(
    (metric) => isMetric(metric) && metric in like.values,
  )
  const metrics = stored.filter(isPortable)
  const missing = metrics.flatMap((metric) => baselineShortfall(result, metric, [like]) ?? [])
  if (missing.length > 0) return missing
  const { machine = '', source } = others.find(({ runs }) => runs.includes(like)) ?? {}
  return judgeAgainstHistory(summariseRun(result, metrics, [like]), [like], metrics, { ...settings, metrics })
    .filter(({ state }) => state !== 'notice')
    .concat(result === whole ? [] : NEWER_CALLS_LEFT_OUT)
    .map((finding) => ({ ...finding, text: `${finding.text}, from ${quote(machine)} (${source})` }))
}

function describeMissing(where: string, others: History[]): Finding {
  const remedy = 'Record one by running this job with INFERENCE_BUDGET_UPDATE=append, and keep that file.'
  const names = others.map(({ machine, source }) => `${quote(machine)} (${source})`).join(', ')
  const elsewhere = `Other machines' timings are never compared, and it has only: ${names}. A "machine" label can name a pool of like runners.`
  return unusable(`there is no baseline in ${where}`, others.length > 0 ? `${remedy}\n${elsewhere}` : remedy)
}

/** What each test last added to a history, so that a retry is not judged against its own first attempt. */
const lastWritten = new Map<string, string>()

async function baselineFindings(
  context: MatcherContext,
  whole: BenchmarkResult,
  options: BaselineOptions = {},
): Promise<Finding[]> {
  const settings = validate(schema, options, NAME)
  const { path, name } = locateEntry(NAME, '__baselines__', whole, settings)
  const { hardware, source } = whole.conditions
  const key = { name, machine: settings.machine ?? hardware ?? thisMachine(), source }
  const { file, test, namesake, attempt = 1 } = currentScope()?.identity ?? {}
  const id = canonical([path, key, test, namesake])
  const ownAttempt = attempt > 1 ? lastWritten.get(id) : undefined
  const withoutOwn = (runs: BaselineRun[]) => (canonical(runs.at(-1)) === ownAttempt ? runs.slice(0, -1) : runs)

  const histories = readHistories(path).filter((history) => history.name === name)
  const own = findHistory(histories, key)
  const stored = withoutOwn(own?.runs ?? [])
  const mode = readUpdateMode(context, true)
  const history = mode === 'all' ? [] : stored
  const result = withoutNewerCalls(whole, history)
  const metrics = settings.metrics ?? chooseUsualMetrics(result, history)
  const missing = metrics.flatMap((metric) => baselineShortfall(result, metric, history) ?? [])
  if (missing.length > 0) return missing

  const run = {
    ...summariseRun(result, metrics, history),
    ...(result === whole && result.runs[0] && { allCalls: true }),
  }
  const where = `${plain(path)} for ${quote(key.machine)} (${source})`
  const write = async (restart: boolean) => {
    const commit = await findHeadCommit(file ? dirname(file) : process.cwd())
    const added = { ...(commit && { commit }), ...run }
    lastWritten.set(id, canonical(added))
    return updateHistory(path, key, (latest) => (restart ? [added] : extendHistory(withoutOwn(latest), added)))
  }
  const isOutdated = withoutNewerCalls(whole, stored) !== whole
  const update = mode !== 'all' ? 'keep' : isOutdated ? 'restart' : chooseUpdate(run, stored, settings)
  if (update !== 'keep' || (mode === 'all' && predatesNewerCalls(whole, stored))) {
    await write(update === 'restart')
    const done = update === 'restart' ? 'written to' : 'updated in'
    return [{ state: 'notice', text: `baseline ${done} ${where}; nothing was compared` }]
  }

  const others = histories.filter((other) => other !== own)
  const findings =
    stored.length > 0 ? judgeAgainstHistory(run, stored, metrics, settings) : judgeCounts(result, others, settings)
  if (result !== whole) findings.push(NEWER_CALLS_LEFT_OUT)
  if (stored.length === 0 && mode === 'none') return [...findings, describeMissing(where, others)]
  // A failing run is not stored, because it would widen the limit that it broke. A busy machine's would too.
  if (findings.some(({ metric, state }) => metric && state === 'fail') || wasTooBusy(run, stored)) return findings
  if (stored.length === 0 || mode === 'append') await write(false)
  if (stored.length > 0) return findings
  const compared = findings.length > 0 ? 'no timing was' : 'nothing was'
  return [...findings, { state: 'notice', text: `baseline written to ${where}; ${compared} compared` }]
}

export const baselineMatchers = {
  /** Compares a result with this machine's earlier results, which are kept in a file. Await it. */
  toMatchPerfBaseline: defineStored(NAME, baselineFindings),
}
