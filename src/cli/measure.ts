import { benchmark } from '../commands/benchmark.ts'
import { type CapacityOptions, capacity } from '../commands/capacity.ts'
import { compare, runComparison } from '../commands/compare/compare.ts'
import type { CompareOptions } from '../commands/compare/options.ts'
import { type SweepOptions, sweep } from '../commands/sweep.ts'
import { regressionFindings } from '../matchers/regression.ts'
import { headline } from '../report/headline.ts'
import { detectScreen, tableLines } from '../report/terminal/layout.ts'
import type { BenchmarkOptions } from '../request/options.ts'
import type { Check } from '../result/entry.ts'
import { formatDuration, formatShare } from '../result/format.ts'
import { METRICS } from '../result/metrics/metrics.ts'
import type { SweepResult } from '../result/sweep.ts'
import { fail } from '../support/errors.ts'
import { count } from '../support/text.ts'
import type { Limit } from '../verdict/budgets/budget.ts'
import { judgeLimit } from '../verdict/budgets/judge.ts'
import { judgeStep } from '../verdict/budgets/sweep.ts'
import { calibration } from '../verdict/comparisons/calibrate.ts'
import { readBudgetFlags } from './budget-flag.ts'
import { readSide, readVary } from './flags.ts'
import { FAKE_PROFILE, type Flags, measuring } from './measuring.ts'
import { print, printWrapped } from './output.ts'
import { starterTest } from './starter-test.ts'

export function runCommand(flags: Flags): Promise<number> {
  const { limits } = readBudgetFlags(flags.budget)
  return measuring(flags, {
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
  return measuring(flags, {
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

export function sweepCommand(flags: Flags): Promise<number> {
  const vary = readVary(flags.vary ?? fail('sweep needs --vary, as in: --vary contextLength=2048,8192.'))
  const { budget, limits } = readBudgetFlags(flags.budget)
  if ('inputTokens' in vary && flags.inputTokens) fail('--vary gives the input tokens, so leave out --input-tokens.')
  // This value only selects the synthetic workload. The sweep replaces it with each of its lengths.
  const lengths = Array.isArray(vary.inputTokens) &&
    !flags.dataset &&
    !flags.trace && { inputTokens: Math.max(...vary.inputTokens) || 1 }
  return measuring(
    { ...flags, ...lengths },
    {
      name: 'sweep',
      supplied: [vary],
      measure: (options) => sweep({ ...options, vary, budget } as SweepOptions),
      judge: (swept) => judgeSweep(swept, limits),
    },
  )
}

export function capacityCommand(flags: Flags): Promise<number> {
  const { budget, limits } = readBudgetFlags(flags.budget)
  return measuring(flags, {
    name: 'capacity',
    measure: (options) => capacity({ ...options, budget } as unknown as CapacityOptions),
    judge: (swept) => judgeSweep(swept, limits),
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
