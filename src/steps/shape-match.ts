import { type CallShape, isNamedByModel, type StepShape, withoutNumber } from '../result/shape.ts'
import { looksRelated, matchSteps, readSketch } from './match-steps.ts'
import { mapAwaited } from './step-order.ts'

const closeness = (a: number, b: number) => (a === b ? 1 : Math.min(a, b) / Math.max(a, b))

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
export function matchShapes(before: CallShape, after: CallShape): Map<string, StepShape> {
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

/**
 * Returns the current shape, with each step under its earlier name. Default names are numbered in call order, so a call
 * added in front would otherwise rename all the others.
 */
export function keepNames(before: CallShape, after: CallShape): CallShape {
  const matched = matchShapes(before, after)
  const names = new Map<string, string>()
  for (const now of after.steps) {
    const was = matched.get(now.step)
    if (!isNamedByModel(now)) names.set(now.step, now.step)
    else if (was && isNamedByModel({ ...now, step: was.step })) names.set(now.step, was.step)
  }
  const taken = new Set(names.values())
  for (const { step } of after.steps.filter((now) => !names.has(now.step))) {
    let name = step
    for (let nth = 2; taken.has(name); nth++) name = `${withoutNumber(step)} #${nth}`
    names.set(step, name)
    taken.add(name)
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
