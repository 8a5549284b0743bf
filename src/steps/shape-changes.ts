// How an app's calls have changed, between two shapes.

import { formatBytes } from '../result/format.ts'
import { type CallShape, countInARow, isNamedByModel, listAwaited, type StepShape } from '../result/shape.ts'
import { count } from '../support/text.ts'
import { matchSteps } from './shape-match.ts'
import { type Change, compareExtents, compareSteps, totalBytes } from './step-changes.ts'

export interface ShapeChange extends Change {
  /** Today's name for the step, or `WHOLE_RUN`. */
  step: string
}

const WHOLE_RUN = 'the run'

/** Each step that both shapes have, as one of them has it and then as the other does. */
type Pairs = [from: StepShape, to: StepShape][]

/**
 * The steps that started together in one shape, of which one waits for the other in the second. Speed could explain that
 * only if the first to start had not waited for all that the two used to wait for.
 */
function findNewWaits(pairs: Pairs, to: CallShape): { waiting: string; awaited: string[] }[] {
  const names = new Map(pairs.map(([from, { step }]) => [from.step, step]))
  const group = ({ step, startsWith }: StepShape) => startsWith ?? step
  const awaitedBy = new Map(to.steps.map(({ step }) => [step, listAwaited(to.steps, step)]))
  const waits = (step: string, earlier: string) => awaitedBy.get(step)?.has(earlier)
  return pairs.flatMap(([was, now]) => {
    const earlier = was.waitsFor.flatMap((step) => names.get(step) ?? [])
    const awaited = pairs
      .filter(([other, { step }]) => group(other) === group(was) && waits(now.step, step))
      .map(([, { step }]) => step)
      .filter((step) => earlier.every((one) => waits(step, one)))
    const nearest = awaited.filter((step) => !awaited.some((other) => waits(other, step)))
    return nearest.length > 0 ? { waiting: now.step, awaited: nearest } : []
  })
}

function compareOrder(pairs: Pairs, before: CallShape, after: CallShape): ShapeChange[] {
  const longer = findNewWaits(pairs, after).map(({ waiting, awaited }) => ({
    step: waiting,
    text: `now waits for ${awaited.join(' and ')}`,
    worse: true,
  }))
  const [was, now] = [countInARow(before.steps), countInARow(after.steps)]
  const last = longer.at(-1)
  if (last && now > was) last.text += `, so ${count(was, 'call')} in a row ${was > 1 ? 'become' : 'becomes'} ${now}`
  const today = (step: string) => pairs.find(([from]) => from.step === step)?.[1].step ?? step
  const reversed: Pairs = pairs.map(([from, to]) => [to, from])
  const shorter = findNewWaits(reversed, before).map(({ waiting, awaited }) => ({
    step: today(waiting),
    text: `no longer waits for ${awaited.map(today).join(' and ')}`,
    worse: false,
  }))
  return [...longer, ...shorter]
}

/** A change can take a step out of the test that named it, as when `answer` is the call that streams. */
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
  const matched = matchSteps(before, after)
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
