// Gives the steps of two call summaries the same names, for a message or for the file.

import type { CallSummary, StepSummary } from '../../result/call-summary.ts'
import { withoutNumber } from '../../result/shape.ts'
import { sortKeys } from '../../support/json.ts'
import { closeness, matchSteps, readSketch } from '../match-steps.ts'

function listTraits({ steps, inputs }: CallSummary) {
  const usages = new Map(inputs.flatMap(({ usage }) => Object.entries(usage)))
  return steps.map((summary) => {
    const { step, kind, model, labelled, hashes } = summary
    return {
      summary,
      step,
      group: kind,
      model: model ?? '',
      isLabelled: labelled,
      sketch: readSketch(hashes),
      used: usages.get(step),
    }
  })
}

/** Maps each current step to its earlier version, if it has one. */
function matchSummaries(before: CallSummary, after: CallSummary): Map<StepSummary, StepSummary> {
  const matches = matchSteps(listTraits(before), listTraits(after), {
    bonus: ({ summary: was, used: a }, { summary: now, used: b }) =>
      3 * Number(was.hint === now.hint) +
      Number(a?.settings.max_tokens === b?.settings.max_tokens) +
      Number(a?.streamed === b?.streamed) +
      closeness(a?.systemTokens.max ?? 0, b?.systemTokens.max ?? 0) +
      0.2 * closeness(a?.messageTokens.max ?? 0, b?.messageTokens.max ?? 0),
  })
  return new Map([...matches].map(([now, was]) => [now.summary, was.summary]))
}

function renameSteps({ steps, inputs }: CallSummary, names: Map<string, string>): CallSummary {
  const rename = (step: string) => names.get(step) ?? step
  return {
    steps: steps.map((one) => ({ ...one, step: rename(one.step) })).sort((a, b) => (a.step < b.step ? -1 : 1)),
    inputs: inputs.map((input) => {
      const usage = Object.entries(input.usage).map(([step, used]) => [
        rename(step),
        Object.assign({}, used, {
          waitsFor: used.waitsFor.map(rename).sort(),
          startsWith: used.startsWith && rename(used.startsWith),
        }),
      ])
      return { ...input, usage: sortKeys(Object.fromEntries(usage)) }
    }),
  }
}

/** Returns both summaries under the names for a message: the current ones, with a hint beside a default name. */
export function nameForMessage(before: CallSummary, after: CallSummary): [before: CallSummary, after: CallSummary] {
  const matches = matchSummaries(before, after)
  const isAlone = before.steps.length <= 1 && after.steps.length <= 1
  const withHint = ({ step, hint }: StepSummary) => (hint && !isAlone ? `${step} (${hint})` : step)
  const [oldNames, newNames] = [new Map<string, string>(), new Map<string, string>()]
  const current = new Set(after.steps.map(({ step }) => step))
  for (const now of after.steps) {
    const was = matches.get(now)
    // A step loses its label when it stops passing that label's test, and the label is still the better name.
    const name = was?.labelled && !now.labelled && !current.has(was.step) ? was.step : withHint(now)
    newNames.set(now.step, name)
    if (was) oldNames.set(was.step, name)
  }
  for (const was of before.steps.filter(({ step }) => !oldNames.has(step)))
    oldNames.set(was.step, `${current.has(was.step) ? 'the old ' : ''}${withHint(was)}`)
  return [renameSteps(before, oldNames), renameSteps(after, newNames)]
}

/**
 * Returns `after` with its steps under their stored names. Default names are numbered in call order, so a call added in
 * front would otherwise rename all the others. With `keepsAll`, every stored step stays, and keeps its name.
 */
export function keepStoredNames(stored: CallSummary, after: CallSummary, keepsAll = false): CallSummary {
  const names = new Map<string, string>()
  if (!keepsAll) for (const { step } of after.steps.filter(({ labelled }) => labelled)) names.set(step, step)
  for (const [now, was] of matchSummaries(stored, after))
    if (keepsAll || (!now.labelled && !was.labelled && was.model === now.model)) names.set(now.step, was.step)
  const taken = new Set([...names.values(), ...(keepsAll ? stored.steps.map(({ step }) => step) : [])])
  const lastNumbers = new Map<string, number>()
  for (const { step } of after.steps.filter((now) => !names.has(now.step))) {
    const base = withoutNumber(step)
    let name = step
    while (taken.has(name)) {
      lastNumbers.set(base, (lastNumbers.get(base) ?? 1) + 1)
      name = `${base} #${lastNumbers.get(base)}`
    }
    names.set(step, name)
    taken.add(name)
  }
  return renameSteps(after, names)
}

/** Gives the steps of a replay, which has no connections, what is stored about theirs. */
export function keepStoredConnections(stored: CallSummary, replayed: CallSummary): CallSummary {
  const matches = matchSummaries(stored, replayed)
  const steps = replayed.steps.map((now) => ({ ...now, reusesConnection: matches.get(now)?.reusesConnection ?? null }))
  return { ...replayed, steps }
}

/** Adds the inputs that `stored` lacks. Those that it has keep their figures, so that sizes cannot creep up. */
export function addNewInputs(stored: CallSummary, after: CallSummary): CallSummary {
  const renamed = keepStoredNames(stored, after, true)
  const [ids, names] = [new Set(stored.inputs.map(({ id }) => id)), new Set(stored.steps.map(({ step }) => step))]
  const added = renamed.inputs.filter(({ id }) => !ids.has(id))
  const reached = new Set(added.flatMap(({ usage }) => Object.keys(usage)))
  return {
    inputs: [...stored.inputs, ...added].sort((a, b) => (a.id < b.id ? -1 : 1)),
    steps: [...stored.steps, ...renamed.steps.filter(({ step }) => reached.has(step) && !names.has(step))].sort(
      (a, b) => (a.step < b.step ? -1 : 1),
    ),
  }
}
