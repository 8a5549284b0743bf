import { countedSamples } from '../result/build.ts'
import type { Check } from '../result/entry.ts'
import { extremeNote, formatBare, formatShare, statLabel, trimmed } from '../result/format.ts'
import { METRICS, type MetricName, readValues } from '../result/metrics.ts'
import type { BenchmarkResult, Sample } from '../result/types.ts'
import { count, plain } from '../support/text.ts'
import { type Bound, isWithin, type Limit } from './budget.ts'

/** One line of a matcher's verdict. */
export interface Finding extends Check {
  /** There is nothing to judge, so the matcher fails with or without `.not`. */
  unusable?: boolean
  /** What a failure message adds to the line. */
  detail?: string
  metric?: MetricName
}

export const FEWEST_CALLS = 3

export const unusable = (text: string, detail?: string, metric?: MetricName): Finding => ({
  state: 'fail',
  unusable: true,
  text,
  detail,
  metric,
})

export function firstError({ errors: [first] }: BenchmarkResult): string | undefined {
  return first && `The first failure was in run ${first.run} (${first.kind}): ${plain(first.message)}`
}

export const INTERRUPTED = 'the measurement was interrupted, so it is only a part'

/** Why `having`, out of the calls that should have `metric`, is too little to judge; `undefined` if it is enough. */
export function shortfall(
  result: BenchmarkResult,
  metric: MetricName,
  expected: Sample[],
  having: number,
  fewest = FEWEST_CALLS,
): Finding | undefined {
  const { label, needs } = METRICS[metric]
  const { partial, maxErrorRate } = result.conditions
  const [failed, lacking] = [result.errors.length, expected.length - having]
  const total = expected.length + failed
  const why = [failed > 0 && firstError(result), lacking > 0 && `To have ${label}, a call needs ${needs}.`]
    .filter(Boolean)
    .join('\n')
  if (partial) return unusable(`${label} cannot be judged: ${INTERRUPTED}`)
  if (having < fewest) {
    const detail =
      why || `Use at least ${fewest} runs${result.conditions.mode === 'cold-then-warm' ? ' after the cold one' : ''}.`
    return unusable(
      `${label} cannot be judged: ${having} of ${count(total, 'call')} measured it, and a budget needs ${fewest}`,
      detail,
      metric,
    )
  }
  if ((failed + lacking) / total <= maxErrorRate) return undefined
  const what = [failed > 0 && `${failed} failed`, lacking > 0 && `${lacking} did not measure it`]
    .filter(Boolean)
    .join(' and ')
  return unusable(
    `${label} cannot be judged: of ${count(total, 'call')}, ${what}`,
    `${why}\nmaxErrorRate allows ${formatShare(maxErrorRate)}; raise it to tolerate some.`,
    metric,
  )
}

const RELATIONS = {
  min: { strict: ['>', 'above'], inclusive: ['≥', 'at least'] },
  max: { strict: ['<', 'below'], inclusive: ['≤', 'at most'] },
}

/** A value against its limit, with as many digits as it takes to tell them apart. */
export function against(
  label: string,
  value: number,
  bound: Bound,
  format: (value: number, extra: number) => string,
  note = '',
): Finding {
  let extra = 0
  while (extra < 8 && value !== bound.value && format(value, extra) === format(bound.value, extra)) extra++
  const [shown, limit] = [format(value, extra), trimmed(format(bound.value, 6))]
  const [sign, words] = RELATIONS[bound.side][bound.strict ? 'strict' : 'inclusive']
  return isWithin(value, bound)
    ? { state: 'pass', text: `${label} ${shown} ${sign} ${limit}${note}` }
    : { state: 'fail', text: `${label} is ${shown}${note}, and must be ${words} ${limit}` }
}

/** For the matchers that count failed calls themselves. */
export function tooFewCalls(result: BenchmarkResult, label: string, calls: number): Finding | undefined {
  if (result.conditions.partial) return unusable(`${label} cannot be judged: ${INTERRUPTED}`)
  return calls < FEWEST_CALLS
    ? unusable(`${label} cannot be judged on ${count(calls, 'call')}`, `Use at least ${FEWEST_CALLS} runs.`)
    : undefined
}

function judgeErrorRate(result: BenchmarkResult, bound: Bound): Finding {
  const { errors, samples } = result
  const calls = samples.length + errors.length
  return (
    tooFewCalls(result, 'the error rate', calls) ?? {
      ...against('error rate', errors.length / calls, bound, formatShare, ` (${errors.length} of ${calls})`),
      detail: firstError(result),
    }
  )
}

export const callsWith = (samples: Sample[], metric: MetricName): number =>
  samples.filter((sample) => readValues(sample, metric).length > 0).length

export function judgeLimit(result: BenchmarkResult, limit: Limit): Finding {
  if (limit.metric === 'errorRate') return judgeErrorRate(result, limit)
  const { metric, stat } = limit
  const { label, meaning } = METRICS[metric]
  const samples = countedSamples(result)
  const stats = result.stats[metric]
  const lacking = shortfall(result, metric, samples, callsWith(samples, metric))
  const value = stats?.[stat] ?? null
  if (lacking || !stats || value === null) return lacking ?? unusable(`${label} has no ${stat}`)

  const bare = (n: number, extra = 0) => formatBare(metric, n, extra)
  const timedBy = (metric === 'tokPerSec' || metric === 'ttftMs') && result.conditions.timedBy[metric]
  const over = `Over ${count(stats.n, metric === 'itlMs' ? 'gap' : 'call')} it ran from ${bare(stats.min)} to ${bare(stats.max)}, with a spread of ${formatShare(stats.spread)}`
  return {
    ...(stat === 'spread'
      ? against(`spread of ${label}`, value, limit, formatShare)
      : {
          ...against(`${statLabel(stat)} ${label}`, value, limit, bare, extremeNote(metric, stat, stats.n)),
          line: { metric, value: limit.value },
        }),
    metric,
    detail: [
      meaning && `Here ${label} is ${meaning}.`,
      stat === 'spread' && 'Spread is the standard deviation over the mean.',
      `${over}${timedBy ? `, timed by the ${timedBy}` : ''}.`,
    ]
      .filter(Boolean)
      .join(' '),
  }
}

export const meetsLimits = (result: BenchmarkResult, limits: Limit[]): boolean =>
  limits.every((limit) => judgeLimit(result, limit).state === 'pass')
