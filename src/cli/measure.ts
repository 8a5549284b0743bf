import { benchmark } from '../commands/benchmark.ts'
import { type CapacityOptions, capacity } from '../commands/capacity.ts'
import { compare, runComparison } from '../commands/compare/compare.ts'
import type { CompareOptions } from '../commands/compare/options.ts'
import { type RankOptions, rank } from '../commands/rank.ts'
import { type SweepOptions, sweep } from '../commands/sweep.ts'
import { AbortError } from '../engine/session.ts'
import { fakeDaemon } from '../fake/fake-daemon.ts'
import { regressionFindings } from '../matchers/regression.ts'
import { headline } from '../report/headline.ts'
import type { ReportFiles } from '../report/reporting.ts'
import { detectScreen, tableLines } from '../report/terminal/layout.ts'
import type { BenchmarkOptions } from '../request/options.ts'
import { type Check, makeEntry } from '../result/entry.ts'
import { formatDuration, formatShare } from '../result/format.ts'
import { METRICS } from '../result/metrics/metrics.ts'
import { listRankings } from '../result/ranking.ts'
import { listResults, type Subject } from '../result/subject.ts'
import type { SweepResult } from '../result/sweep.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, withoutUndefined } from '../support/json.ts'
import { count } from '../support/text.ts'
import type { Limit } from '../verdict/budgets/budget.ts'
import { judgeLimit } from '../verdict/budgets/judge.ts'
import { judgeStep } from '../verdict/budgets/sweep.ts'
import { calibration } from '../verdict/comparisons/calibrate.ts'
import { readBudgetFlags, readSide, readVariants, readVary } from './flags.ts'
import {
  checkWritable,
  EXIT,
  hasFailedCalls,
  interruption,
  print,
  printWrapped,
  progressDisplay,
  show,
} from './output.ts'
import { starterTest } from './starter-test.ts'
import { looksLikeRows, withWorkload } from './workload-flags.ts'

export type Flags = JsonObject &
  ReportFiles & { fake?: boolean; budget?: string[]; base?: string[]; head?: string[]; vary?: string }

const DEFAULT_PROMPT = 'Explain recursion to a new programmer, in detail and with an example.'

const FAKE_PROFILE = { tokPerSec: 400, ttftMs: 40, loadMs: 400, jitter: 0.03 }

interface MeasuringCommand<T extends Subject> {
  name: string
  /** Options that come from --base, --head, --variant or --vary, and so need no default. */
  supplied?: JsonObject[]
  measure(options: JsonObject): Promise<T>
  judge(subject: T): Check[]
  /** Prints extra output after the report. */
  after?(subject: T, options: JsonObject): void
}

/** What every measuring command does around its measurement: the fake daemon, progress, Ctrl-C and the reports. */
async function runMeasurement<T extends Subject>(
  flags: Flags,
  { name, supplied = [], measure, judge, after }: MeasuringCommand<T>,
): Promise<number> {
  const { json, markdown, csv, html, fake, budget, base, head, vary, inconclusive, ...others } = flags
  const given = withWorkload(others)
  const files = { json, markdown, csv, html }
  checkWritable(files)
  const isGiven = (option: string) =>
    option in given || (supplied.length > 0 && supplied.every((some) => option in some || 'snapshot' in some))
  if (!fake && !isGiven('model')) fail(`${name} needs --model NAME. To try it with no server, use --fake.`)
  if (fake && given.url) fail('--fake brings its own server, so leave out --url.')
  if (typeof given.prompt === 'string' && looksLikeRows(given.prompt, process.argv))
    process.stderr.write('note: --prompt sends the whole file as one prompt. For a call for each row, use --dataset.\n')

  const signal = interruption()
  const daemon = fake ? await fakeDaemon({ profile: FAKE_PROFILE }) : undefined
  const progress = progressDisplay(name)
  const options = withoutUndefined({
    model: isGiven('model') ? undefined : 'fake',
    prompt:
      ['prompt', 'messages', 'input', 'workload'].some(isGiven) || /^(embeddings|rerank)$/.test(String(given.endpoint))
        ? undefined
        : DEFAULT_PROMPT,
    url: daemon?.url,
    ...given,
    signal,
    onProgress: progress.onProgress,
  })
  try {
    const subject = await measure(options).finally(progress.clear)
    const code = show([makeEntry(subject, judge(subject))], files, subject)
    after?.(subject, options)
    return hasFailedCalls(subject) && !budget ? EXIT.brokenBudget : code
  } catch (error) {
    if (!(error instanceof AbortError)) throw error
    const { partial } = error
    if (partial && listResults(partial).some(({ conditions }) => conditions.runs > 0))
      show([makeEntry(partial)], files, partial)
    else print('Interrupted before anything was measured.')
    return EXIT.interrupted
  } finally {
    await daemon?.close()
  }
}

export function runCommand(flags: Flags): Promise<number> {
  const { limits } = readBudgetFlags(flags.budget)
  return runMeasurement(flags, {
    name: 'run',
    measure: (options) => benchmark(options as unknown as BenchmarkOptions),
    judge: (result) => limits.map((limit) => judgeLimit(result, limit)),
    after(result, options) {
      print()
      printWrapped(headline(result))
      const test =
        limits.length === 0 && !options.shard && starterTest(result, options, flags.fake ? FAKE_PROFILE : undefined)
      if (test) print(`\nA test to paste, with headroom for the measured spread:\n\n${test}`)
    },
  })
}

export function compareCommand(flags: Flags): Promise<number> {
  if (!flags.base && !flags.head)
    fail('compare needs --base or --head, as in: --base model=a --head model=b. To measure noise, use calibrate.')
  const [base, head] = [readSide(flags.base ?? [], '--base'), readSide(flags.head ?? [], '--head')]
  return runMeasurement(flags, {
    name: 'compare',
    supplied: [base, head],
    measure: (options) => compare({ ...options, base, head } as CompareOptions),
    judge: (comparison) => regressionFindings(comparison, flags.inconclusive === 'fail' ? 'fail' : 'pass'),
  })
}

/** A load sweep is expected to exceed the budget at some point, so it fails only if no load meets the budget. */
function judgeSweep({ option, results, highestLoad }: SweepResult, limits: Limit[]): Check[] {
  if (limits.length === 0) return []
  return results.flatMap((result, part) =>
    judgeStep(option, result, limits).map(({ state, ...finding }) => ({
      ...finding,
      part,
      state: highestLoad !== null && state === 'fail' ? 'notice' : state,
    })),
  )
}

/** Varying `inputTokens` needs a synthetic workload. The length given here is replaced with each of the values. */
function withLengths(flags: Flags, { inputTokens }: JsonObject = {}): Flags {
  if (inputTokens && flags.inputTokens) fail('--vary gives the input tokens, so leave out --input-tokens.')
  const isSynthetic = Array.isArray(inputTokens) && !flags.dataset && !flags.trace
  return isSynthetic ? { ...flags, inputTokens: Math.max(...inputTokens) || 1 } : flags
}

export function rankCommand({ variant = [], ...flags }: Flags & { variant?: string[] }): Promise<number> {
  const variants = readVariants(variant)
  if (Object.keys(variants).length < 2) fail('rank needs two variants, as in: --variant a:model=a --variant b:model=b.')
  const vary = flags.vary === undefined ? undefined : readVary(flags.vary)
  const { budget } = readBudgetFlags(flags.budget)
  return runMeasurement(withLengths(flags, vary), {
    name: 'rank',
    supplied: Object.values(variants).map((own) => ({ ...own, ...vary })),
    measure: (options) => rank({ ...options, variants, vary, budget } as RankOptions),
    judge: (ranked) =>
      listRankings(ranked).some(({ best }) => best.length === 0)
        ? [{ state: 'fail', text: 'a ranking has no winner' }]
        : [],
  })
}

export function sweepCommand(flags: Flags): Promise<number> {
  const vary = readVary(flags.vary ?? fail('sweep needs --vary, as in: --vary contextLength=2048,8192.'))
  const { budget, limits } = readBudgetFlags(flags.budget)
  return runMeasurement(withLengths(flags, vary), {
    name: 'sweep',
    supplied: [vary],
    measure: (options) => sweep({ ...options, vary, budget } as SweepOptions),
    judge: (swept) => judgeSweep(swept, limits),
  })
}

export function capacityCommand(flags: Flags): Promise<number> {
  const { budget, limits } = readBudgetFlags(flags.budget)
  return runMeasurement(flags, {
    name: 'capacity',
    measure: (options) => capacity({ ...options, budget } as unknown as CapacityOptions),
    judge: (swept) => judgeSweep(swept, limits),
  })
}

const CALIBRATION_TIMES_MS = [30_000, 60_000, 300_000]

export function calibrateCommand(flags: Flags): Promise<number> {
  const defaults = { maxTimeMs: '1min', serverCpu: !flags.fake && process.platform === 'linux' }
  return runMeasurement(flags, {
    name: 'calibrate',
    measure: (options) => runComparison([{ ...defaults, ...options, base: {} } as CompareOptions], false),
    judge: () => [],
    after(comparison) {
      const { budgets, noise, sharpest } = calibration(comparison, CALIBRATION_TIMES_MS)
      const rows = noise.map(({ metric, betweenCalls, catchable }) => [
        METRICS[metric].label,
        ...[betweenCalls, ...catchable].map((share) => formatShare(share, -1)),
      ])
      const heading = [
        'metric',
        'noise',
        ...budgets.map(({ timeMs, pairs }) => `${formatDuration(timeMs)}, ${count(pairs, 'pair')}`),
      ]
      print(`\n${tableLines([heading, ...rows], detectScreen(process.stdout)).join('\n')}`)
      printWrapped(
        'Noise is how much two identical calls in a row typically differ. The other columns estimate the smallest slowdown that compare would catch 9 times in 10, given that time and that many pairs (maxTimeMs and maxPairs). It is never less than the tolerance.',
      )
      if (!sharpest) return
      const caution = METRICS[sharpest].isWork ? ' It is work and not latency, so keep a time beside it.' : ''
      printWrapped(`The sharpest metric here is ${METRICS[sharpest].label} (${sharpest}).${caution}`)
    },
  })
}
