// Compares two profiles of one app, and names the steps or gaps that grew.

import type { RunProfile, StepProfile } from '../result/baseline-run.ts'
import { formatBare, formatMetric, formatMs, formatShort } from '../result/format.ts'
import type { Ingredient, StepAmount } from '../result/metrics/metric.ts'
import { METRICS, type MetricName } from '../result/metrics/metrics.ts'
import { withoutNumber } from '../result/shape.ts'
import { describeGap } from '../result/timeline.ts'
import { sum } from '../stats/summary.ts'
import { plain } from '../support/text.ts'
import { matchSteps, readSketch } from './match-steps.ts'
import { describeWait } from './step-order.ts'

/** A step or gap that grew, and by how much. */
interface Growth {
  text: string
  amount: number
}

/** A current step, and its earlier version if it has one. */
interface MatchedStep {
  now: StepProfile
  was: StepProfile | undefined
}

const MIN_GROWTH_MS = 5
/** A step or gap is named only if it grew by at least this fraction of the largest growth. */
const NOTABLE_FRACTION = 0.25
const NOTABLE_CHANGE = 0.03
const MAX_PLACES = 3

function matchProfiles(before: RunProfile, after: RunProfile): MatchedStep[] {
  const listTraits = ({ steps }: RunProfile) =>
    steps.map((one) => ({ ...one, group: '', model: withoutNumber(one.step), sketch: readSketch(one.hashes) }))
  const current = listTraits(after)
  const matches = matchSteps(listTraits(before), current)
  return current.map((now) => ({ now, was: matches.get(now) }))
}

const fromTo = (before: number, after: number) => `${formatMs(before)} → ${formatMs(after)}`

/** Describes the token counts that changed along with a step's time. */
function countsBehind(
  now: StepProfile,
  was: StepProfile,
  parts: readonly ('promptTokens' | 'cachedTokens' | 'outputTokens')[],
): string {
  const moved = parts.flatMap((part) => {
    const [before, after] = [was[part], now[part]]
    if (before === null || after === null || Math.abs(after - before) <= NOTABLE_CHANGE * before) return []
    return `${METRICS[part].label} ${formatShort(before)} → ${formatShort(after)}`
  })
  return moved.length > 0 ? ` (${moved.join(', ')})` : ''
}

function durations(steps: MatchedStep[]): Growth[] {
  return steps.flatMap(({ now, was }) => {
    if (!now.awaited) return []
    if (!was) return { text: `${now.step} is a new call of ${formatMs(now.ms)}`, amount: now.ms }
    const counts = countsBehind(now, was, ['promptTokens', 'cachedTokens', 'outputTokens'])
    return { text: `${now.step} took ${fromTo(was.ms, now.ms)}${counts}`, amount: now.ms - was.ms }
  })
}

function firstOutputs(steps: MatchedStep[]): Growth[] {
  return steps.flatMap(({ now, was }) => {
    if (!was?.firstOutputMs) return []
    if (!now.streamed) return { text: `${now.step} is no longer streamed`, amount: now.ms - was.firstOutputMs }
    if (!now.firstOutputMs) return []
    const counts = countsBehind(now, was, ['promptTokens', 'cachedTokens'])
    const text = `the first token of ${now.step} took ${fromTo(was.firstOutputMs, now.firstOutputMs)}${counts}`
    return { text, amount: now.firstOutputMs - was.firstOutputMs }
  })
}

function order(steps: MatchedStep[]): Growth[] {
  return steps.flatMap(({ now, was }) => {
    if (!was) return durations([{ now, was }])
    const ranBeside = (other?: StepProfile) =>
      other && other !== was && other.startMs < was.endMs && was.startMs < other.endMs
    const awaited = steps.findLast((other) => ranBeside(other.was) && other.now.endMs <= now.startMs)?.now
    return awaited ? { text: `${now.step} ${describeWait([awaited.step])}`, amount: Math.min(now.ms, awaited.ms) } : []
  })
}

function gaps(steps: MatchedStep[], before: RunProfile, after: RunProfile): Growth[] {
  const totalMs = ({ steps, tailMs }: RunProfile) => sum([tailMs, ...steps.map(({ gapMs }) => gapMs)])
  const all = [
    ...steps.map(({ now, was }) => ({ next: now.step, wasMs: was?.gapMs ?? 0, nowMs: now.gapMs })),
    { next: null, wasMs: before.tailMs, nowMs: after.tailMs },
  ]
  // A gap that only moved, for example to before a new step, has not grown.
  const grownMs = totalMs(after) - totalMs(before)
  return all.map(({ next, wasMs, nowMs }) => ({
    text: `${describeGap(next)} took ${fromTo(wasMs, nowMs)}`,
    amount: Math.min(nowMs - wasMs, grownMs),
  }))
}

function heldBack(steps: MatchedStep[], { holdMs: wasMs }: RunProfile, { holdMs: nowMs }: RunProfile): Growth[] {
  const unstreamed = firstOutputs(steps.filter(({ now }) => !now.streamed))
  if (wasMs === null || nowMs === null) return unstreamed
  const text = `the app holds the stream back: from the answer's first token to the first byte took ${fromTo(wasMs, nowMs)}`
  return [...unstreamed, { text, amount: nowMs - wasMs }]
}

const amounts = (part: StepAmount) => (steps: MatchedStep[]) =>
  steps.flatMap(({ now, was }): Growth | [] => {
    const [before, after] = [was ? was[part] : 0, now[part]]
    if (before === null || after === null || after <= before * (1 + NOTABLE_CHANGE)) return []
    const text = was
      ? `${now.step} went from ${formatBare(part, before)} to ${formatMetric(part, after)}`
      : `${now.step} is a new call${part === 'calls' ? '' : ` of ${formatMetric(part, after)}`}`
    return { text, amount: after - before }
  })

const FINDERS: Record<Ingredient, (steps: MatchedStep[], before: RunProfile, after: RunProfile) => Growth[]> = {
  durations,
  'first-output': firstOutputs,
  order,
  gaps,
  hold: heldBack,
  calls: amounts('calls'),
  promptTokens: amounts('promptTokens'),
  outputTokens: amounts('outputTokens'),
  costUsd: amounts('costUsd'),
}

/** Describes the steps and gaps that account for most of the growth in these metrics, largest time first. */
export function findGrowth(before: RunProfile, after: RunProfile, metrics: readonly MetricName[]): string[] {
  const steps = matchProfiles(before, after)
  const places = metrics.flatMap((metric) => {
    const { madeOf = [], unit } = METRICS[metric]
    const grown = madeOf
      .flatMap((ingredient) => FINDERS[ingredient](steps, before, after))
      .filter(({ amount }) => amount > (unit === 'ms' ? MIN_GROWTH_MS : 0))
      .sort((a, b) => b.amount - a.amount)
    const notable = grown.filter(({ amount }) => amount >= NOTABLE_FRACTION * (grown[0]?.amount ?? 0))
    return notable
      .filter(({ text }, i) => notable.findIndex((other) => other.text === text) === i)
      .slice(0, MAX_PLACES)
      .map(({ text, amount }) => ({ text, ms: unit === 'ms' ? amount : 0 }))
  })
  return [...new Set(places.sort((a, b) => b.ms - a.ms).map(({ text }) => text))].map(plain)
}
