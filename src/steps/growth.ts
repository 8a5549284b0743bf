// Names the step or the gap that grew, between two profiles of one app.

import type { RunProfile, StepProfile } from '../result/baseline-run.ts'
import { formatBare, formatMetric, formatMs, formatShort } from '../result/format.ts'
import type { Ingredient, StepAmount } from '../result/metrics/metric.ts'
import { METRICS, type MetricName } from '../result/metrics/metrics.ts'
import { describeGap } from '../result/timeline.ts'
import { sum } from '../stats/summary.ts'
import { plain } from '../support/text.ts'

/** A place, and how much of the change it accounts for. */
interface Growth {
  text: string
  amount: number
}

/** A step as it is now, and as it was if it was there. */
interface Matched {
  now: StepProfile
  was: StepProfile | undefined
}

const LEAST_MS = 5
/** A place is named only if it grew by this share of the largest. */
const NOTABLE_SHARE = 0.25
const NOTABLE_CHANGE = 0.03
const MOST_PLACES = 3

/** By system prompt first, since the names of two results need not agree: a step that is added can take another's. */
function matchSteps(before: RunProfile, after: RunProfile): Matched[] {
  const free = new Set(before.steps)
  const found = new Map<StepProfile, StepProfile>()
  for (const fields of [['key', 'step'], ['key'], ['step']] as const) {
    for (const now of after.steps.filter((step) => !found.has(step))) {
      const was = [...free].find((old) => fields.every((field) => old[field] === now[field]))
      if (was && free.delete(was)) found.set(now, was)
    }
  }
  return after.steps.map((now) => ({ now, was: found.get(now) }))
}

const fromTo = (before: number, after: number) => `${formatMs(before)} → ${formatMs(after)}`

/** The counts that moved with a step's time. */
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

function durations(steps: Matched[]): Growth[] {
  return steps.flatMap(({ now, was }) => {
    if (!now.awaited) return []
    if (!was) return { text: `${now.step} is a new call of ${formatMs(now.ms)}`, amount: now.ms }
    const counts = countsBehind(now, was, ['promptTokens', 'cachedTokens', 'outputTokens'])
    return { text: `${now.step} took ${fromTo(was.ms, now.ms)}${counts}`, amount: now.ms - was.ms }
  })
}

function firstOutputs(steps: Matched[]): Growth[] {
  return steps.flatMap(({ now, was }) => {
    if (!was?.firstOutputMs) return []
    if (!now.streamed) return { text: `${now.step} is no longer streamed`, amount: now.ms - was.firstOutputMs }
    if (!now.firstOutputMs) return []
    const counts = countsBehind(now, was, ['promptTokens', 'cachedTokens'])
    const text = `the first token of ${now.step} took ${fromTo(was.firstOutputMs, now.firstOutputMs)}${counts}`
    return { text, amount: now.firstOutputMs - was.firstOutputMs }
  })
}

function order(steps: Matched[]): Growth[] {
  return steps.flatMap(({ now, was }) => {
    if (!was) return durations([{ now, was }])
    const ranBeside = (other?: StepProfile) =>
      other && other !== was && other.startMs < was.endMs && was.startMs < other.endMs
    const awaited = steps.findLast((other) => ranBeside(other.was) && other.now.endMs <= now.startMs)
    return awaited
      ? { text: `${now.step} now waits for ${awaited.now.step}`, amount: Math.min(now.ms, awaited.now.ms) }
      : []
  })
}

function gaps(steps: Matched[], before: RunProfile, after: RunProfile): Growth[] {
  const totalMs = ({ steps, tailMs }: RunProfile) => sum([tailMs, ...steps.map(({ gapMs }) => gapMs)])
  const all = [
    ...steps.map(({ now, was }) => ({ next: now.step, wasMs: was?.gapMs ?? 0, nowMs: now.gapMs })),
    { next: null, wasMs: before.tailMs, nowMs: after.tailMs },
  ]
  // A gap that only moved, as before a step that was added, has not grown.
  const grownMs = totalMs(after) - totalMs(before)
  return all.map(({ next, wasMs, nowMs }) => ({
    text: `${describeGap(next)} took ${fromTo(wasMs, nowMs)}`,
    amount: Math.min(nowMs - wasMs, grownMs),
  }))
}

function hold(steps: Matched[], { holdMs: wasMs }: RunProfile, { holdMs: nowMs }: RunProfile): Growth[] {
  const unstreamed = firstOutputs(steps.filter(({ now }) => !now.streamed))
  if (wasMs === null || nowMs === null) return unstreamed
  const text = `the app holds the stream back: from the answer's first token to the first byte took ${fromTo(wasMs, nowMs)}`
  return [...unstreamed, { text, amount: nowMs - wasMs }]
}

const amounts = (part: StepAmount) => (steps: Matched[]) =>
  steps.flatMap(({ now, was }): Growth | [] => {
    const [before, after] = [was ? was[part] : 0, now[part]]
    if (before === null || after === null || after <= before * (1 + NOTABLE_CHANGE)) return []
    const text = was
      ? `${now.step} went from ${formatBare(part, before)} to ${formatMetric(part, after)}`
      : `${now.step} is a new call${part === 'calls' ? '' : ` of ${formatMetric(part, after)}`}`
    return { text, amount: after - before }
  })

const FINDERS: Record<Ingredient, (steps: Matched[], before: RunProfile, after: RunProfile) => Growth[]> = {
  durations,
  'first-output': firstOutputs,
  order,
  gaps,
  hold,
  calls: amounts('calls'),
  promptTokens: amounts('promptTokens'),
  outputTokens: amounts('outputTokens'),
  costUsd: amounts('costUsd'),
}

/** The places that account for most of the growth in these metrics, the longest time first. */
export function findGrowth(before: RunProfile, after: RunProfile, metrics: readonly MetricName[]): string[] {
  const steps = matchSteps(before, after)
  const places = metrics.flatMap((metric) => {
    const { madeOf = [], unit } = METRICS[metric]
    const grown = madeOf
      .flatMap((ingredient) => FINDERS[ingredient](steps, before, after))
      .filter(({ amount }) => amount > (unit === 'ms' ? LEAST_MS : 0))
      .sort((a, b) => b.amount - a.amount)
    const notable = grown.filter(({ amount }) => amount >= NOTABLE_SHARE * (grown[0]?.amount ?? 0))
    return notable
      .filter(({ text }, i) => notable.findIndex((other) => other.text === text) === i)
      .slice(0, MOST_PLACES)
      .map(({ text, amount }) => ({ text, ms: unit === 'ms' ? amount : 0 }))
  })
  return [...new Set(places.sort((a, b) => b.ms - a.ms).map(({ text }) => text))].map(plain)
}
