import { byMetric } from '../metrics/table.ts'
import { replayObserved } from '../observe/replay.ts'
import { buildResult } from '../result/build.ts'
import { unknownSetup } from '../result/setup.ts'
import { type BenchmarkResult, RESULT_VERSION, type Warning } from '../result/types.ts'
import { replayPlan } from '../run/benchmark.ts'
import type { Plan } from '../run/plan.ts'
import { Session } from '../run/session.ts'
import { changedFields } from '../store/fingerprint.ts'
import type { Track } from '../store/recording.ts'
import { now } from '../support/clock.ts'
import { plain } from '../support/text.ts'
import { type Decision, decide, isLook } from './decide.ts'
import { conditionChanges, explain, watchedConditions } from './explain.ts'
import { type CompareOptions, type Settings, settingsOf } from './options.ts'
import { pairsOf } from './pairs.ts'
import { Race } from './race.ts'
import { type SidePlan, type Sides, sidesOf } from './sides.ts'
import type { Comparison, MetricChange } from './types.ts'

/**
 * Runs two variants now, in pairs of random order, until it can tell whether the head is worse than the base.
 * Drift hits both sides of a pair alike, so the verdict holds on a noisy machine.
 */
export const compare = (options: CompareOptions): Promise<Comparison> => runComparison(options, true)

/** Without `stopEarly` it takes every pair that its limits allow, which is how noise is measured. */
export function runComparison(options: CompareOptions, stopEarly: boolean): Promise<Comparison> {
  return Session.start(
    'compare',
    () => settingsOf(options),
    async (session, settings) => {
      const sides = sidesOf(settings, session.scope)
      if (sides.snapshot && sides.snapshot.state !== 'raced') return unraced(settings, sides)
      if (session.source === 'replay') return replay(session, settings, sides)

      const race = await Race.start(session, sides)
      const results = (partial = false) => race.measured(partial).map(({ result }) => result) as Results
      session.soFar = () => comparisonOf(settings, sides, results(true), true)

      const { maxPairs, maxTimeMs, maxErrorRate = 0 } = settings
      const deadlineMs = now() + maxTimeMs
      let lastLook = false
      session.progress('measuring', 0, maxPairs)
      while (!lastLook) {
        await race.takePair()
        session.progress('measuring', race.pairs, maxPairs, deadlineMs - now())
        lastLook = race.pairs >= maxPairs || now() >= deadlineMs || race.failedRuns > maxErrorRate * maxPairs
        // An early stop must not turn a failure or two, which the whole run may have, into too high a rate.
        const mayStop = stopEarly && isLook(race.pairs) && race.failedRuns <= maxErrorRate * race.pairs
        if (!lastLook && mayStop && look(settings, results(), false).settled) break
      }
      await race.conclude()

      const [base, head] = race.measured()
      session.save({
        lastLook,
        tracks: [
          { ...base.track, label: 'base' },
          { ...head.track, label: 'head' },
        ],
      })
      return comparisonOf(settings, sides, [base.result, head.result], lastLook)
    },
  )
}

type Results = [base: BenchmarkResult, head: BenchmarkResult]

type Rule = Pick<Settings, 'metrics' | 'tolerance' | 'name'>

const look = ({ metrics, tolerance }: Rule, [base, head]: Results, last: boolean): Decision =>
  decide(new Map(metrics.map((metric) => [metric, pairsOf(base, head, metric)])), tolerance, last)

function differencesOf(changed: string[], [base, head]: Results): string[] {
  const found = conditionChanges(watchedConditions(base.conditions), watchedConditions(head.conditions))
  const unexplained = changed.filter((option) => !found.has(option))
  // Which option changed says more than the hash does.
  if (unexplained.some((option) => /^(system|prompt|messages)$/.test(option))) found.delete('promptHash')
  const [before, after] = [base, head].map(({ conditions }) => conditions.timedBy.tokPerSec)
  return [
    ...unexplained.map(plain),
    ...found.values(),
    ...(before && after && before !== after ? ["the clock for tok/s, so the client's is used for both"] : []),
  ]
}

function warningsOf([base, head]: Results): Warning[] {
  const same = (a: Warning) => (b: Warning) => a.message === b.message
  const own = (side: string, mine: Warning[], theirs: Warning[]) =>
    mine
      .filter((warning) => !theirs.some(same(warning)))
      .map(({ code, message }) => ({ code, message: `${side}: ${message}` }))
  return [
    ...base.warnings.filter((warning) => head.warnings.some(same(warning))),
    ...own('base', base.warnings, head.warnings),
    ...own('head', head.warnings, base.warnings),
  ]
}

export function comparisonOf(
  rule: Rule,
  { changed, snapshot }: Pick<Sides, 'changed' | 'snapshot'>,
  results: Results,
  last: boolean,
): Comparison {
  const [base, head] = results
  const { metrics, verdict } = look(rule, results, last)
  return {
    formatVersion: RESULT_VERSION,
    name: rule.name ?? null,
    verdict,
    pairs: Math.min(base.conditions.runs, head.conditions.runs),
    changed,
    differences: differencesOf(changed, results),
    metrics,
    explanation: explain(base, head, metrics),
    snapshot,
    warnings: warningsOf(results),
    base,
    head,
  }
}

/** A request cannot be slower than itself, so nothing is measured, and every number is `null`. */
function unraced(settings: Settings, sides: Sides): Comparison {
  const { provider, model } = sides.head.plan as Plan
  const empty = () =>
    buildResult({ ...unknownSetup(provider), model }, [], { name: settings.name, task: settings.task })
  const comparison = comparisonOf(settings, sides, [empty(), empty()], true)
  const unchanged = (change: MetricChange): MetricChange => ({ ...change, verdict: 'unchanged' })
  const metrics = byMetric(settings.metrics, (metric) => unchanged(comparison.metrics[metric] as MetricChange))
  return { ...comparison, verdict: 'unchanged', metrics }
}

async function replay(session: Session, settings: Settings, sides: Sides): Promise<Comparison> {
  const { tracks, keepText, lastLook = true } = session.recorded(2)
  const [base, head] = tracks as [Track, Track]
  if (base.runs > settings.maxPairs)
    session.mismatch(changedFields({ maxPairs: base.runs }, { maxPairs: settings.maxPairs }))
  const replaySide = ({ plan, fn }: SidePlan, track: Track) =>
    fn ? replayObserved(session, fn, plan, track, keepText) : replayPlan(session, plan, track)
  return comparisonOf(
    settings,
    sides,
    [await replaySide(sides.base, base), await replaySide(sides.head, head)],
    lastLook,
  )
}
