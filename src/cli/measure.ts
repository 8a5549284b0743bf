import { fakeDaemon } from '../fake/fake-daemon.ts'
import { regressionFindings } from '../matchers/regression.ts'
import { benchmark } from '../measure/benchmark.ts'
import { compare, runComparison } from '../measure/compare/compare.ts'
import type { CompareOptions } from '../measure/compare/options.ts'
import type { BenchmarkOptions } from '../measure/options.ts'
import { AbortError } from '../measure/session.ts'
import { type SweepOptions, sweep } from '../measure/sweep.ts'
import type { ReportFiles } from '../report/files.ts'
import { headline } from '../report/headline.ts'
import { detectScreen, tableLines } from '../report/terminal/layout.ts'
import { type Check, makeEntry } from '../result/entry.ts'
import { formatDuration, formatShare } from '../result/format.ts'
import { METRICS } from '../result/metrics.ts'
import { listResults, type Subject } from '../result/subject.ts'
import { isLoadOption } from '../result/sweep.ts'
import { fail } from '../support/errors.ts'
import { type JsonObject, withoutUndefined } from '../support/json.ts'
import { count } from '../support/text.ts'
import { calibration } from '../verdict/calibrate.ts'
import { judgeLimit } from '../verdict/judge.ts'
import { readBudgetFlags } from './budget-flag.ts'
import { readSide, readVary } from './flags.ts'
import { checkWritable, EXIT, interruption, print, printWrapped, progressDisplay, show } from './output.ts'
import { starterTest } from './starter-test.ts'

type Flags = JsonObject &
  ReportFiles & { fake?: boolean; budget?: string[]; base?: string[]; head?: string[]; vary?: string }

const DEFAULT_PROMPT = 'Explain recursion to a new programmer, in detail and with an example.'

const FAKE_PROFILE = { tokPerSec: 400, ttftMs: 40, loadMs: 400, jitter: 0.03 }

interface Command<T extends Subject> {
  name: string
  /** Options that the sides or the varied values give, so that no default is needed. */
  supplied?: JsonObject[]
  measure(options: JsonObject): Promise<T>
  judge(subject: T): Check[]
  /** Prints what follows the block. */
  after?(subject: T, options: JsonObject): void
}

/** What every measuring command does around its measurement: the fake daemon, progress, Ctrl-C and the reports. */
async function measuring<T extends Subject>(
  flags: Flags,
  { name, supplied = [], measure, judge, after }: Command<T>,
): Promise<number> {
  const { json, markdown, csv, html, fake, budget, base, head, vary, inconclusive, ...given } = flags
  const files = { json, markdown, csv, html }
  checkWritable(files)
  const isGiven = (option: string) =>
    option in given || (supplied.length > 0 && supplied.every((some) => option in some || 'snapshot' in some))
  if (!fake && !isGiven('model')) fail(`${name} needs --model NAME. To try it with no server, use --fake.`)
  if (fake && given.url) fail('--fake brings its own server, so leave out --url.')

  const signal = interruption()
  const daemon = fake ? await fakeDaemon({ profile: FAKE_PROFILE }) : undefined
  const progress = progressDisplay(name)
  const options = withoutUndefined({
    model: isGiven('model') ? undefined : 'fake',
    prompt:
      ['prompt', 'messages', 'input'].some(isGiven) || /^(embeddings|rerank)$/.test(String(given.endpoint))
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
    // With no budget to break, calls that failed still must not pass for a clean run.
    const failed = listResults(subject).some(({ errorRate, conditions }) => (errorRate ?? 0) > conditions.maxErrorRate)
    return failed && !budget ? EXIT.brokenBudget : code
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
  return measuring(flags, {
    name: 'run',
    measure: (options) => benchmark(options as unknown as BenchmarkOptions),
    judge: (result) => limits.map((limit) => judgeLimit(result, limit)),
    after(result, options) {
      print()
      printWrapped(headline(result))
      const test = limits.length === 0 && starterTest(result, options, flags.fake ? FAKE_PROFILE : undefined)
      if (test) print(`\nA test to paste, with headroom for the measured spread:\n\n${test}`)
    },
  })
}

export function compareCommand(flags: Flags): Promise<number> {
  if (!flags.base && !flags.head)
    fail('compare needs --base or --head, as in: --base model=a --head model=b. To measure noise, use calibrate.')
  const [base, head] = [readSide(flags.base ?? [], '--base'), readSide(flags.head ?? [], '--head')]
  return measuring(flags, {
    name: 'compare',
    supplied: [base, head],
    measure: (options) => compare({ ...options, base, head } as CompareOptions),
    judge: (comparison) => regressionFindings(comparison, flags.inconclusive === 'fail' ? 'fail' : 'pass'),
  })
}

export function sweepCommand(flags: Flags): Promise<number> {
  const vary = readVary(flags.vary ?? fail('sweep needs --vary, as in: --vary contextLength=2048,8192.'))
  const { budget, limits } = readBudgetFlags(flags.budget)
  return measuring(flags, {
    name: 'sweep',
    supplied: [vary],
    measure: (options) => sweep({ ...options, vary, budget } as SweepOptions),
    judge: (swept) =>
      swept.results.flatMap((result, part) =>
        limits.map((limit) => {
          const finding = { ...judgeLimit(result, limit), part }
          // Finding where the budget gives way is the aim of a load sweep, so only a miss at every load fails it.
          const expected = isLoadOption(swept.option) && swept.highestLoad !== null && finding.state === 'fail'
          return expected ? { ...finding, state: 'notice' as const } : finding
        }),
      ),
  })
}

const CALIBRATION_TIMES_MS = [30_000, 60_000, 300_000]

export function calibrateCommand(flags: Flags): Promise<number> {
  return measuring(flags, {
    name: 'calibrate',
    measure: (options) =>
      runComparison(
        [
          {
            maxTimeMs: '1min',
            serverCpu: !flags.fake && process.platform === 'linux',
            ...options,
            base: {},
          } as CompareOptions,
        ],
        false,
      ),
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
