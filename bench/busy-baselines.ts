// Baselines on traces that have the machine's load. Histories grow as the matcher grows them: a run that fails, or that
// was taken on a much busier machine, is left out. Every possible start is tried once.

import { wasTooBusy } from '../src/verdict/baselines/baseline.ts'
import { extendHistory } from '../src/verdict/baselines/baseline-figures.ts'
import { HISTORY_LENGTH, isPast, limitFrom } from '../src/verdict/baselines/history.ts'
import { DEFAULT_METRICS, DEFAULT_TOLERANCE } from '../src/verdict/comparisons/rule.ts'
import { table, verdict } from './support.ts'
import { readLines } from './traces.ts'
import { baselineFails, CALLS, storedRun } from './trials.ts'

const MAX_FALSE_ALARMS = 0.01
const SPEEDS = { '10% slower': 0.9, '20% slower': 0.8, 'half the speed': 0.5 }
/** Each run is this much slower than the one before. */
const CREEP = 1.03

/** A trace's runs, each as a function of the speed at which it is played. */
const listRuns = (trace) =>
  Array.from({ length: trace.length / CALLS }, (_, i) => (speed) => storedRun(trace, i * CALLS, DEFAULT_METRICS, speed))

function isPastLimit({ values }, history) {
  const rule = { tolerance: DEFAULT_TOLERANCE, steady: false, metrics: DEFAULT_METRICS.length }
  return DEFAULT_METRICS.some((metric) => {
    const past = history.map((run) => run.values[metric])
    const limit = limitFrom(metric, past, rule)
    return limit !== null && isPast(metric, values[metric], limit)
  })
}

const LIMIT_ALONE = { fails: isPastLimit, skips: () => false }
const WHOLE_RULE = { fails: baselineFails, skips: wasTooBusy }

const takeEvery = (runs, start, stride) => runs.filter((_, i) => i >= start && (i - start) % stride === 0)

const growHistory = (runs, { fails, skips }) =>
  runs.reduce(
    (history, run) => (fails(run, history) || skips(run, history) ? history : extendHistory(history, run)),
    [],
  )

/** A trial is the history that 20 runs leave, and the next run. With `later`, that run is from another trace. */
function listTrials({ trace, stride, later }, rule) {
  const [runs, others] = [listRuns(trace), later && listRuns(later)]
  const histories = runs.slice(0, -HISTORY_LENGTH * stride).map((_, start) => {
    const played = takeEvery(runs, start, stride)
    const history = growHistory(
      played.slice(0, HISTORY_LENGTH).map((run) => run(1)),
      rule,
    )
    return { history, next: played[HISTORY_LENGTH] }
  })
  return others ? others.map((next, i) => ({ ...histories[i % histories.length], next })) : histories
}

const shareOf = (trials, holds) => trials.filter(holds).length / trials.length
const failures = (trials, speed, { fails }) => shareOf(trials, ({ history, next }) => fails(next(speed), history))
const percent = (share) => `${(share * 100).toFixed(1)}%`

/** How often a new history fails within `length` runs that each get slower by `factor`. */
function creepFailures(trace, length, factor, rule) {
  const runs = listRuns(trace)
  return shareOf(runs.slice(0, -length), (_, start) => {
    const played = runs.slice(start, start + length).map((run, i) => run(factor ** -i))
    return played.some((run, i) => rule.fails(run, growHistory(played.slice(0, i), rule)))
  })
}

function splitInHalves(trace) {
  const middle = CALLS * Math.floor(trace.length / CALLS / 2)
  return [trace.slice(0, middle), trace.slice(middle)]
}

export function reportBusyBaselines() {
  const [quiet, busy] = ['smollm2-load-quiet', 'smollm2-load-busy'].map(readLines)
  const whole = splitInHalves(busy).flatMap((half, i) => [...half, ...splitInHalves(quiet)[i]])
  const spaced = (name, trace) => ({
    [`${name}, back to back`]: { trace, stride: 1 },
    [`${name}, 25 calls apart`]: { trace, stride: 5 },
  })
  const cases = {
    ...spaced('quiet', quiet),
    ...spaced('busy', busy),
    ...spaced('busy and quiet in turn', whole),
    'a quiet history, then a busy run': { trace: quiet, stride: 1, later: busy },
  }
  const rows = Object.entries(cases).map(([name, one]) => {
    const [plain, trials] = [listTrials(one, LIMIT_ALONE), listTrials(one, WHOLE_RULE)]
    const rates = [1, ...Object.values(SPEEDS)].map((speed) => [
      failures(plain, speed, LIMIT_ALONE),
      failures(trials, speed, WHOLE_RULE),
    ])
    return { name, trials, rates, isQuiet: one.trace === quiet && !one.later }
  })
  const hasNoLoss = (i) => rows.every(({ rates, isQuiet }) => !isQuiet || rates[i + 1][1] >= rates[i + 1][0])
  table('How often toMatchPerfBaseline fails: by the limit alone → with the load and creep rules', [
    ['held-out trace', 'trials', 'inconclusive', 'same', ...Object.keys(SPEEDS)],
    ...rows.map(({ name, trials, rates }) => [
      name,
      trials.length,
      percent(shareOf(trials, ({ history, next }) => wasTooBusy(next(1), history))),
      ...rates.map((pair) => pair.map(percent).join(' → ')),
    ]),
    [
      'target',
      '',
      '',
      `at most 1%: ${verdict(rows.every(({ rates }) => rates[0][1] <= MAX_FALSE_ALARMS))}`,
      ...Object.keys(SPEEDS).map((_, i) => `no loss when quiet: ${verdict(hasNoLoss(i))}`),
    ],
  ])
  const lengths = [8, 12, 20]
  table('How often a new history on the quiet trace has a failure', [
    ['each run is', ...lengths.map((length) => `within ${length} runs`)],
    ...Object.entries({ 'the same': 1, '3% slower': CREEP }).map(([name, factor]) => [
      name,
      ...lengths.map((length) =>
        [LIMIT_ALONE, WHOLE_RULE].map((rule) => percent(creepFailures(quiet, length, factor, rule))).join(' → '),
      ),
    ]),
  ])
}
