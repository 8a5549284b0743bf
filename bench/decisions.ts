// How often the gate fails, on traces in which nothing changed and with slowdowns put in. Seeded, and needs no clock.
// Name tables to print only those: defaults, short, cpu, real, rankings, limits, baselines, busy.

import { seeded } from '../src/support/random.ts'
import { reportBusyBaselines } from './busy-baselines.ts'
import { RANKINGS, ranking } from './ranking-decisions.ts'
import { median, table, verdict } from './support.ts'
import { MADE_UP, REAL_PAIRS, RECORDED } from './traces.ts'
import { baselineRun, CPU, defaultsOf, pairsAsRecorded, pairsFrom, race } from './trials.ts'

/** A false alarm is rare, so it takes more trials to count. */
const TRIALS = { alarms: 5000, catches: 1000, rankings: 400 }

/** The head's speed in each call. */
const HEADS = {
  same: () => 1,
  slower: () => 0.9,
  tail: (random) => (random() < 0.25 ? 1 / 2.5 : 1),
  stalls: (random) => (random() < 0.1 ? 0.1 : 1),
}

/** Each cell starts from the same seed, so a table is the same when it is printed alone. */
function repeat(trials, trial) {
  const random = seeded(2)
  const outcomes = Array.from({ length: trials }, () => trial(random))
  const rate = outcomes.filter(({ fails }) => fails).length / trials
  return { rate, pairs: median(outcomes.map(({ pairs }) => pairs ?? 0)) }
}

const races = (head, settings) => (trace) =>
  repeat(head === 'same' ? TRIALS.alarms : TRIALS.catches, (random) =>
    race(pairsFrom(trace, random, HEADS[head]), { metrics: defaultsOf(trace), ...settings }),
  )

const baselines = (stride, speed, settings) => (trace) =>
  repeat(TRIALS.alarms, (random) =>
    baselineRun(trace, random, { metrics: defaultsOf(trace), stride, speed, ...settings }),
  )

const percent = (share) => `${(share * 100).toFixed(share < 0.01 ? 2 : 1)}%`
const withPairs = ({ rate, pairs }) => `${percent(rate)} (${pairs})`
const atMost = (limit) => ({ text: `at most ${limit}%`, isMet: (rate) => rate <= limit / 100 })
const atLeast = (limit) => ({ text: `at least ${limit}%`, isMet: (rate) => rate >= limit / 100 })

/** A column is a heading, a measure of a trace, and perhaps a target that every recorded trace must meet. */
function report(title, traces, columns, show = ({ rate }) => percent(rate)) {
  const rows = Object.entries(traces).map(([name, trace]) => [name, columns.map(([, measure]) => measure(trace))])
  const targets = columns.map(([, , target], i) => {
    const isMet = rows.every(([name, cells]) => !(name in RECORDED) || target?.isMet(cells[i].rate))
    return target ? `${target.text}: ${verdict(isMet)}` : ''
  })
  table(title, [
    ['trace', ...columns.map(([heading]) => heading)],
    ...rows.map(([name, cells]) => [name, ...cells.map(show)]),
    ...(targets.some(Boolean) ? [['target, where recorded', ...targets]] : []),
  ])
}

const ALL = { ...RECORDED, ...MADE_UP }
const WITH_CPU = Object.fromEntries(Object.entries(RECORDED).filter(([, [call]]) => call.cpuMs))

const TABLES = {
  defaults: () =>
    report(
      'How often toHaveNoRegression fails with the defaults (and the median of the pairs taken)',
      ALL,
      [
        ['same', races('same'), atMost(0.2)],
        ['10% slower', races('slower'), atLeast(99)],
        ['slower tail', races('tail'), atLeast(95)],
        ['1 in 10 stalls', races('stalls'), atLeast(90)],
      ],
      withPairs,
    ),

  short: () =>
    report(
      'On tok/s alone, in 40 pairs',
      RECORDED,
      Object.keys(HEADS).map((head) => [head, races(head, { metrics: ['tokPerSec'], maxPairs: 40 })]),
    ),

  cpu: () =>
    report('On CPU time', WITH_CPU, [
      ['40 pairs: same', races('same', { metrics: CPU, maxPairs: 40 }), atMost(0.1)],
      ['10% slower', races('slower', { metrics: CPU, maxPairs: 40 }), atLeast(99)],
      ['baseline: same, back to back', baselines(5, 1, { metrics: CPU }), atMost(5)],
      ['same, 25 calls apart', baselines(25, 1, { metrics: CPU }), atMost(5)],
      ['10% slower', baselines(25, 0.9, { metrics: CPU })],
      ['1.5 times slower', baselines(25, 1 / 1.5, { metrics: CPU }), atLeast(95)],
      ['half the speed', baselines(25, 0.5, { metrics: CPU })],
    ]),

  real: () =>
    report(
      'A real slowdown: 11 layers against 10',
      { 'generation time': ['evalMs'], 'CPU time': CPU },
      [20, 40, 300].map((maxPairs) => [
        `${maxPairs} pairs`,
        (metrics) =>
          repeat(TRIALS.catches, (random) => race(pairsAsRecorded(REAL_PAIRS, random), { metrics, maxPairs })),
      ]),
    ),

  rankings: () =>
    report(
      'How often rank() names the wrong best (and the median of the rounds taken)',
      RECORDED,
      RANKINGS.map(([heading, speeds]) => [
        heading,
        (trace) => repeat(TRIALS.rankings, (random) => ranking(trace, random, speeds)),
        atMost(5),
      ]),
      withPairs,
    ),

  limits() {
    const trace = RECORDED['SmolLM2, Ollama (held out)']
    const rows = [10, 20, 40, 100, 300].map((maxPairs) => [
      maxPairs,
      ...Object.keys(HEADS).map((head) =>
        [1, 2].map((version) => percent(races(head, { maxPairs, version })(trace).rate)).join(' → '),
      ),
    ])
    table('A given maxPairs on SmolLM2 and Ollama: rule 1 → rule 2', [['maxPairs', ...Object.keys(HEADS)], ...rows])
  },

  baselines: () =>
    report("How often toMatchPerfBaseline fails without a reading of the machine's load", ALL, [
      ['same, back to back', baselines(5, 1), atMost(5)],
      ['same, 25 calls apart', baselines(25, 1), atMost(5)],
      ['10% slower', baselines(25, 0.9)],
      ['half the speed', baselines(25, 0.5)],
    ]),

  busy: reportBusyBaselines,
}

const asked = process.argv.slice(2)
const unknown = asked.find((name) => !(name in TABLES))
if (unknown) throw new Error(`There is no table "${unknown}". Choose from ${Object.keys(TABLES).join(', ')}.`)
for (const name of asked.length > 0 ? asked : Object.keys(TABLES)) TABLES[name]()
