// Names the steps of a measurement. A step is identified by its kind, model and system prompt, and then by its order.

import type { CallKind } from '../protocol/dialect.ts'
import { canonicalModel } from '../protocol/model-name.ts'
import { isSameButForClock } from '../protocol/prompt/clock-text.ts'
import { findRetries } from '../result/timeline.ts'
import type { Span } from '../stats/spans.ts'
import { groupBy } from '../support/group-by.ts'
import { shortHash } from '../support/json.ts'
import { countShared, matchSteps, type Sketch, type StepTraits, similarity, sketch } from './match-steps.ts'

/** What is needed to name a call's step. */
export interface CallToName {
  kind: CallKind
  model: string | null
  /** The model's name in the answer, which names the step if the request has none. */
  servedModel?: string | null
  system: string
  input: string
  span: Span
  failed: boolean
  /** The name that the `steps` option gave the call. */
  label?: string
}

/** Returns the step of each call in one run. The `StepBook` may be in another process. */
export type NameSteps = (calls: CallToName[]) => string[] | Promise<string[]>

type CallTraits = CallToName & StepTraits & { inputSketch: Sketch }

/** `sides` are the sides of a comparison that have made the step. */
type KnownStep = StepTraits & { inputSketch: Sketch; sides: Set<unknown> }

const SKETCH_WORDS = { system: 400, input: 60 }
/** Two prompts are similar when they share this fraction of the shorter one, or this many word pairs (a sentence). */
const MIN_SHARED = { fraction: 0.5, pairs: 8 }
/** Once a run leaves this many steps of one model unused, its system prompts are data, and get no more new steps. */
const MAX_UNUSED_STEPS = 8

function describeCall(call: CallToName): CallTraits {
  const group = `${call.kind} ${call.model && canonicalModel(call.model)}`
  const traits = {
    step: '',
    group,
    model: call.model ?? call.servedModel ?? call.kind,
    key: shortHash([group, call.system]),
  }
  const inputSketch = sketch(call.input, SKETCH_WORDS.input)
  return { ...call, ...traits, sketch: sketch(call.system, SKETCH_WORDS.system), inputSketch }
}

/** Whether `later` is another attempt at `first`: it sends the same prompt to the same model, or under the same label. */
export function isSameRequest(first: CallToName, later: CallToName): boolean {
  const elapsedMs = later.span[0] - first.span[0]
  const isSameModel = (first.model && canonicalModel(first.model)) === (later.model && canonicalModel(later.model))
  return (
    first.kind === later.kind &&
    (isSameModel || (first.label !== undefined && first.label === later.label)) &&
    isSameButForClock(first.system, later.system, elapsedMs) &&
    isSameButForClock(first.input, later.input, elapsedMs)
  )
}

function haveSimilarPrompts({ sketch: a }: StepTraits, { sketch: b }: StepTraits): boolean {
  const shared = countShared(a, b)
  return shared >= MIN_SHARED.pairs || (shared > 0 && shared >= MIN_SHARED.fraction * Math.min(a.size, b.size))
}

/** The calls that overlap another with the same system prompt. Their order may vary, so their input identifies them. */
function findParallel(calls: CallTraits[]): Set<CallTraits> {
  const parallel = new Set<CallTraits>()
  for (const alike of groupBy(calls, ({ key }) => key).values()) {
    let lastToEnd: CallTraits | undefined
    for (const call of alike) {
      if (lastToEnd && call.span[0] < lastToEnd.span[1]) parallel.add(call).add(lastToEnd)
      if (!lastToEnd || call.span[1] > lastToEnd.span[1]) lastToEnd = call
    }
  }
  return parallel
}

/** The steps of one measurement. Both sides of a comparison share it, so that a step has the same name on both. */
export class StepBook {
  #steps: KnownStep[] = []
  #countByModel = new Map<string, number>()

  #addStep({ group, model, key, sketch, inputSketch }: CallTraits): KnownStep {
    const nth = (this.#countByModel.get(model) ?? 0) + 1
    this.#countByModel.set(model, nth)
    const step = nth === 1 ? model : `${model} #${nth}`
    const known = { step, group, model, key, sketch, inputSketch, sides: new Set() }
    this.#steps.push(known)
    return known
  }

  /** Returns the naming function for an observation, or for one side of a comparison. */
  newSide(): NameSteps {
    const side: NameSteps = (calls) => this.name(calls, side)
    return side
  }

  /** Returns the step of each call in one run. The calls must be in start order. */
  name(signs: readonly CallToName[], side: unknown): string[] {
    const calls = signs.map(describeCall)
    const retried = findRetries(calls, isSameRequest)
    const unnamed = calls.filter((call) => !call.label && !retried.has(call))
    const parallel = findParallel(unnamed)
    const matches = matchSteps<KnownStep, CallTraits>(this.#steps, unnamed, {
      mayMatch: haveSimilarPrompts,
      bonus: (step, call) => (parallel.has(call) ? similarity(step.inputSketch, call.inputSketch) : 0),
    })
    const used = new Set(matches.values())
    const unusedSteps = this.#steps.filter((step) => !used.has(step))
    const unusedByGroup = groupBy(unusedSteps, ({ group }) => group)
    const names = new Map<CallTraits | undefined, string>()
    for (const call of calls) {
      const given = call.label ?? names.get(retried.get(call))
      let step = matches.get(call)
      if (!given && !step) {
        // A call that resembles no step is new, unless it replaces a step that only the other side makes.
        const unused = unusedByGroup.get(call.group) ?? []
        const index = unused.length >= MAX_UNUSED_STEPS ? 0 : unused.findIndex(({ sides }) => !sides.has(side))
        step = index < 0 ? this.#addStep(call) : unused.splice(index, 1)[0]
      }
      step?.sides.add(side)
      names.set(call, given ?? step?.step ?? '')
    }
    return [...names.values()]
  }
}
