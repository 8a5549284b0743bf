// Lists how an app's calls have changed between two shapes, in bytes and over all inputs together. These are the rules
// of a call snapshot of format 1, and of results that have no call summary.

import { isSameModel } from '../protocol/model-name.ts'
import { formatBytes, formatChange, formatShare, formatShort } from '../result/format.ts'
import { type CallShape, isNamedByModel, type StepShape } from '../result/shape.ts'
import type { Extent } from '../stats/extent.ts'
import { sum } from '../stats/summary.ts'
import { closeness, looksRelated, matchSteps, readSketch } from './match-steps.ts'
import { compareFirstByte, compareOrder, mapAwaited, type StepChange, type StepPairs, WHOLE_RUN } from './step-order.ts'

type ShapeChange = Omit<StepChange, 'step'>

const SIZES = ['systemBytes', 'toolBytes', 'messageBytes'] as const
const SIZE_LABELS = { systemBytes: 'system prompt', toolBytes: 'tools', messageBytes: 'messages' }

/** A smaller loss of prefix is ignored, because answers that a prompt quotes can begin alike by chance. */
const MIN_LOST_BYTES = 32

/** Compares the current median with the earlier range. A higher value is worse. */
function compareExtents(
  label: string,
  was: Extent,
  now: Extent,
  tolerance = 0,
  format: (value: number) => string = formatShort,
): ShapeChange[] {
  const worse = now.median > was.max * (1 + tolerance)
  if (!worse && now.median >= was.min * (1 - tolerance)) return []
  const edge = worse ? was.max : was.min
  const bound = was.min === was.max ? '' : worse ? 'at most ' : 'at least '
  const change = format === formatBytes && edge > 0 ? ` (${formatChange(now.median / edge - 1)})` : ''
  return [{ text: `${label} ${bound}${format(edge)} → ${format(now.median)}${change}`, worse }]
}

function compareCaps({ maxTokens: was }: StepShape, { maxTokens: now }: StepShape): ShapeChange[] {
  if (was && now) return compareExtents('token cap', was, now)
  return was || now ? [{ text: `token cap ${was?.max ?? 'none'} → ${now?.max ?? 'none'}`, worse: !now }] : []
}

export const totalBytes = (step: StepShape, end: keyof Extent): number => sum(SIZES.map((size) => step[size][end]))

function findVariation({ systemBytes, toolBytes }: StepShape, prefixBytes: number): string {
  if (prefixBytes < systemBytes.max) return `the system prompt now varies at byte ${prefixBytes}`
  const intoTools = prefixBytes - systemBytes.max
  if (intoTools < toolBytes.max) return `the tools now vary at byte ${intoTools}`
  return `the messages now vary at byte ${intoTools - toolBytes.max}`
}

/** A prefix that only grew or shrank along with the whole prompt does not count as changed. */
function comparePrefixes(was: StepShape, now: StepShape, tolerance: number): ShapeChange[] {
  const [before, after] = [was.prefixBytes, now.prefixBytes]
  if (before === null) return []
  if (after === null)
    return [{ text: 'was called once, so the prefix that a cache can reuse was not judged', worse: false }]
  const grownBytes = totalBytes(now, 'min') - totalBytes(was, 'min')
  const lostBytes = before - after + Math.min(0, grownBytes)
  const wonBytes = after - before - Math.max(0, grownBytes)
  const leastBytes = Math.max(tolerance * before, MIN_LOST_BYTES)
  const share = (step: StepShape) => formatShare(Math.min(1, (step.prefixBytes ?? 0) / totalBytes(step, 'max')), -1)
  const moved = (how: string) => `the prefix that a cache can reuse ${how} from ${share(was)} to ${share(now)}`
  if (lostBytes > leastBytes) return [{ text: `${moved('fell')}: ${findVariation(now, after)}`, worse: true }]
  return wonBytes > leastBytes ? [{ text: moved('rose'), worse: false }] : []
}

function compareModels(was: StepShape, now: StepShape): ShapeChange[] {
  const names = ({ models }: StepShape) => models.join(' + ') || 'none'
  const isKnown = (model: string) => was.models.some((old) => isSameModel(old, model))
  const isOther = now.models.length > 0 ? !now.models.every(isKnown) : was.models.length > 0
  return isOther ? [{ text: `model ${names(was)} → ${names(now)}`, worse: true }] : []
}

function compareAtOnce(was: StepShape, now: StepShape): ShapeChange[] {
  const isSpreadOut = now.atOnce.max < Math.min(was.atOnce.min, now.calls.median)
  return isSpreadOut
    ? [{ text: `its calls start ${now.atOnce.max} at a time, and not ${was.atOnce.min}`, worse: true }]
    : []
}

const compareSteps = (was: StepShape, now: StepShape, tolerance: number): ShapeChange[] => [
  ...compareModels(was, now),
  ...compareExtents('calls in a run', was.calls, now.calls),
  ...compareAtOnce(was, now),
  ...(was.streamed === now.streamed
    ? []
    : [{ text: now.streamed ? 'is now streamed' : 'is no longer streamed', worse: was.streamed }]),
  ...compareCaps(was, now),
  ...SIZES.flatMap((size) => compareExtents(SIZE_LABELS[size], was[size], now[size], tolerance, formatBytes)),
  ...comparePrefixes(was, now, tolerance),
]

function listTraits({ steps }: CallShape) {
  const awaited = mapAwaited(steps)
  return steps.map((shape) => ({
    ...shape,
    group: shape.kind,
    model: shape.models.join(),
    isLabelled: !isNamedByModel(shape),
    sketch: readSketch(shape.mark),
    depth: awaited.get(shape.step)?.size,
  }))
}

/** Maps the name of each current step to its earlier version, if it has one. */
function matchShapes(before: CallShape, after: CallShape): Map<string, StepShape> {
  const matches = matchSteps(listTraits(before), listTraits(after), {
    mayMatch: (was, now) => looksRelated(was, now) || was.systemBytes.max + now.systemBytes.max === 0,
    bonus: (was, now) =>
      closeness(was.systemBytes.max, now.systemBytes.max) +
      Number(was.maxTokens?.max === now.maxTokens?.max) +
      Number(was.streamed === now.streamed) +
      // The rounds of an agent differ only in these two.
      0.3 * Number(was.depth === now.depth) +
      0.2 * closeness(was.messageBytes.max, now.messageBytes.max),
  })
  return new Map([...matches].map(([now, was]) => [now.step, was]))
}

/** Prefers the user's label, which a step loses when it stops passing that label's test. */
const chooseName = (was: StepShape, now: StepShape) =>
  isNamedByModel(now) && !isNamedByModel(was) ? was.step : now.step

function describeNew(now: StepShape): StepChange {
  const { step, kind, models, calls } = now
  const what = `${kind === 'generation' ? 'call' : `${kind} call`}${models.length > 0 ? ` to ${models.join(' + ')}` : ''}`
  const text = `is a new ${what}, with a prompt of ${formatBytes(totalBytes(now, 'median'))}`
  return { step, text: calls.median > 0 ? text : `${text}, in a few runs`, worse: calls.median > 0 }
}

export function listShapeChanges(before: CallShape, after: CallShape, tolerance: number): StepChange[] {
  const matched = matchShapes(before, after)
  const pairs = after.steps.flatMap((now): StepPairs<StepShape> => {
    const was = matched.get(now.step)
    return was ? [[was, now]] : []
  })
  const kept = new Set(pairs.map(([{ step }]) => step))
  const added = after.steps.filter(({ step }) => !matched.has(step)).map(describeNew)
  const removed = before.steps
    .filter(({ step, calls }) => !kept.has(step) && calls.min > 0)
    .map(({ step }) => ({
      step: matched.has(step) ? `the old ${step}` : step,
      text: 'is no longer called',
      worse: false,
    }))
  const total = compareExtents('calls', before.calls, after.calls)
  return [
    ...added,
    ...removed,
    ...pairs.flatMap(([was, now]) =>
      compareSteps(was, now, tolerance).map((change) => ({ step: chooseName(was, now), ...change })),
    ),
    ...compareOrder(pairs, before.steps, after.steps),
    ...[...total, ...compareFirstByte(before.streamsThrough, after.streamsThrough)].map((change) => ({
      step: WHOLE_RUN,
      ...change,
    })),
  ]
}
