// Lists how an app's calls have changed between two shapes.

import { formatBytes } from '../result/format.ts'
import { type CallShape, isNamedByModel, type StepShape } from '../result/shape.ts'
import { count } from '../support/text.ts'
import { matchShapes } from './shape-match.ts'
import { type Change, compareExtents, compareSteps, totalBytes } from './step-changes.ts'
import { describeWait, mapAwaited } from './step-order.ts'

export interface ShapeChange extends Change {
  /** The step's current name, or `WHOLE_RUN`. */
  step: string
}

const WHOLE_RUN = 'the run'

/** Each step that is in both shapes, in its two versions. */
type Pairs = [from: StepShape, to: StepShape][]

/**
 * Finds the steps that started together in one shape and run in sequence in the other. A change of speed can look the
 * same, so a wait counts only if the awaited step itself waits for everything that the waiting step used to wait for.
 */
function findNewWaits(pairs: Pairs, to: CallShape, worse: boolean): ShapeChange[] {
  const names = new Map(pairs.map(([from, { step }]) => [from.step, step]))
  const origins = new Map(pairs.map(([from, { step }]) => [step, from]))
  const group = (shape?: StepShape) => shape?.startsWith ?? shape?.step
  const awaitedBy = mapAwaited(to.steps)
  const waits = (step: string, earlier: string) => awaitedBy.get(step)?.has(earlier)
  // A wait that has gone is found by comparing backwards, and is reported under the current names.
  const current = (step: string) => (worse ? step : (origins.get(step)?.step ?? step))
  return pairs.flatMap(([was, now]) => {
    const earlier = was.waitsFor.flatMap((step) => names.get(step) ?? [])
    const awaited = [...(awaitedBy.get(now.step) ?? [])]
      .filter((step) => step !== now.step && group(origins.get(step)) === group(was))
      .filter((step) => earlier.every((one) => waits(step, one)))
    const nearest = awaited.filter((step) => !awaited.some((other) => waits(other, step))).map(current)
    return nearest.length > 0 ? { step: current(now.step), text: describeWait(nearest.sort(), worse), worse } : []
  })
}

/** The length of the longest chain of steps in which each waits for the one before. */
function countInARow({ steps }: CallShape): number {
  const depths = new Map<string, number>()
  for (const [step, awaited] of [...mapAwaited(steps)].sort(([, a], [, b]) => a.size - b.size))
    depths.set(step, 1 + Math.max(0, ...[...awaited].map((earlier) => depths.get(earlier) ?? 0)))
  return Math.max(0, ...depths.values())
}

function compareOrder(pairs: Pairs, before: CallShape, after: CallShape): ShapeChange[] {
  const longer = findNewWaits(pairs, after, true)
  const [was, now] = [countInARow(before), countInARow(after)]
  const last = longer.at(-1)
  if (last && now > was) last.text += `, so ${count(was, 'call')} in a row ${was > 1 ? 'become' : 'becomes'} ${now}`
  const reversed: Pairs = pairs.map(([from, to]) => [to, from])
  return [...longer, ...findNewWaits(reversed, before, false)]
}

/** Prefers the user's label, which a step loses when it stops passing that label's test. */
const chooseName = (was: StepShape, now: StepShape) =>
  isNamedByModel(now) && !isNamedByModel(was) ? was.step : now.step

function describeNew(now: StepShape): ShapeChange {
  const { step, kind, models, calls } = now
  const what = `${kind === 'generation' ? 'call' : `${kind} call`}${models.length > 0 ? ` to ${models.join(' + ')}` : ''}`
  const text = `is a new ${what}, with a prompt of ${formatBytes(totalBytes(now, 'median'))}`
  return { step, text: calls.median > 0 ? text : `${text}, in a few runs`, worse: calls.median > 0 }
}

function compareFirstByte({ streamsThrough: was }: CallShape, { streamsThrough: now }: CallShape): Change[] {
  if (was === null || was === now || (!was && now === null)) return []
  if (now) return [{ text: 'the first byte now leaves before the answer has ended', worse: false }]
  if (now === false) return [{ text: 'the first byte now waits until the answer has ended', worse: true }]
  return [
    { text: 'the first byte was not judged: the stream was left unread, or its answer came all at once', worse: false },
  ]
}

export function listShapeChanges(before: CallShape, after: CallShape, tolerance: number): ShapeChange[] {
  const matched = matchShapes(before, after)
  const pairs = after.steps.flatMap((now): Pairs => {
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
    ...compareOrder(pairs, before, after),
    ...[...total, ...compareFirstByte(before, after)].map((change) => ({ step: WHOLE_RUN, ...change })),
  ]
}
