// Finds each step of an app again after a change, with no text to go by.

import { type CallShape, isNamedByModel, listAwaited, type StepShape } from '../result/shape.ts'

const closeness = (a: number, b: number) => (a === b ? 1 : Math.min(a, b) / Math.max(a, b))

/** From 0 to 1. */
function compareMarks(a: string, b: string): number {
  if (!a || !b) return 0
  const [ours, theirs] = [a.split(' '), b.split(' ')]
  return ours.filter((hash) => theirs.includes(hash)).length / Math.max(ours.length, theirs.length)
}

type Placed = StepShape & { depth: number }

/** 0 for steps that cannot be the same. The user's name weighs most, then the instructions, then the model. */
function score(was: Placed, now: Placed): number {
  const areNamed = !isNamedByModel(was) && !isNamedByModel(now)
  const sameName = was.step === now.step
  const sameModel = was.models.join() === now.models.join()
  const likeness = compareMarks(was.mark, now.mark)
  const mayBeSame = likeness > 0 || (areNamed ? sameName : sameModel) || was.systemBytes.max + now.systemBytes.max === 0
  if (was.kind !== now.kind || !mayBeSame) return 0
  return (
    1 +
    20 * Number(areNamed && sameName) +
    8 * likeness +
    2 * Number(sameModel) +
    closeness(was.systemBytes.max, now.systemBytes.max) +
    Number(was.maxTokens?.max === now.maxTokens?.max) +
    Number(was.streamed === now.streamed) +
    // The rounds of an agent differ in nothing else.
    0.3 * Number(was.depth === now.depth) +
    0.2 * closeness(was.messageBytes.max, now.messageBytes.max) +
    0.1 * Number(sameName)
  )
}

/** For each of today's steps that was there before, by its name: what it was. */
export function matchSteps(before: CallShape, after: CallShape): Map<string, StepShape> {
  const place = ({ steps }: CallShape) => steps.map((one) => ({ ...one, depth: listAwaited(steps, one.step).size }))
  const olds = place(before)
  const candidates = place(after).flatMap((now) => olds.map((was) => ({ was, now, score: score(was, now) })))
  const free = new Set(olds)
  const matched = new Map<string, StepShape>()
  for (const { was, now, score } of candidates.sort((a, b) => b.score - a.score))
    if (score > 0 && !matched.has(now.step) && free.delete(was)) matched.set(now.step, was)
  return matched
}

/**
 * Today's shape, in which each step has the name that it had. A step that is named after its model takes its number from
 * the order of the calls, so one that is added in front would rename all the others.
 */
export function keepNames(before: CallShape, after: CallShape): CallShape {
  const matched = matchSteps(before, after)
  const names = new Map<string, string>()
  for (const now of after.steps) {
    const was = matched.get(now.step)
    if (!isNamedByModel(now)) names.set(now.step, now.step)
    else if (was && isNamedByModel({ ...now, step: was.step })) names.set(now.step, was.step)
  }
  for (const { step } of after.steps.filter((now) => !names.has(now.step))) {
    const model = step.replace(/ #\d+$/, '')
    const taken = new Set(names.values())
    let name = step
    for (let nth = 2; taken.has(name); nth++) name = `${model} #${nth}`
    names.set(step, name)
  }
  const rename = (step: string) => names.get(step) ?? step
  const steps = after.steps.map((now) => ({
    ...now,
    step: rename(now.step),
    waitsFor: now.waitsFor.map(rename).sort(),
    startsWith: now.startsWith && rename(now.startsWith),
  }))
  return { ...after, steps: steps.sort((a, b) => (a.step < b.step ? -1 : 1)) }
}
