// A step is known by its kind, model and system prompt, and then by its occurrence.
import type { CallKind } from '../protocol/dialect.ts'
import { canonicalModel } from '../protocol/model-name.ts'
import type { Span } from '../stats/spans.ts'
import { type Sketch, sketch } from './sketch.ts'

/** One of a run's calls, as far as it tells its step. */
export interface StepSigns {
  kind: CallKind
  model: string | null
  /** The name in the answer, which names a step whose requests have none. */
  servedModel?: string | null
  system: string
  input: string
  span: Span
  failed: boolean
  /** The name that the user's `steps` gave it. */
  label?: string
}

/** The step of each of one run's calls. The book may be in another process. */
export type NameSteps = (calls: StepSigns[]) => string[] | Promise<string[]>

interface KnownStep {
  name: string
  /** Its kind and model. */
  group: string
  system: string
  systemSketch: Sketch
  inputSketch: Sketch
  /** The sides of a comparison that have made it. */
  makers: Set<unknown>
}

const WORDS = { system: 400, input: 60 }
/** Two prompts are near when they share this part of the shorter, or this many pairs: about a sentence. */
const NEAR = { share: 0.5, pairs: 8 }
/** Past this many steps of one model that a run does without, its system prompts are taken to be data. */
const MOST_IDLE_STEPS = 8

const countShared = (a: Sketch, b: Sketch) => [...a].filter((pair) => b.has(pair)).length

/** From 0 to 1. */
function likeness(a: Sketch, b: Sketch): number {
  const shared = countShared(a, b)
  return shared / (a.size + b.size - shared || 1)
}

function isNear(a: Sketch, b: Sketch): boolean {
  const shared = countShared(a, b)
  return shared >= NEAR.pairs || (shared > 0 && shared >= NEAR.share * Math.min(a.size, b.size))
}

const kindAndModel = ({ kind, model }: StepSigns) => `${kind} ${model && canonicalModel(model)}`

const overlap = (a: StepSigns, b: StepSigns) => a !== b && a.span[0] < b.span[1] && b.span[0] < a.span[1]

/** The first of the highest. */
const best = <T>(items: T[], score: (item: T) => number): T | undefined =>
  items.map((item) => ({ item, score: score(item) })).sort((a, b) => b.score - a.score)[0]?.item

/** For each call that retries an earlier one, that one. */
function findRetries(calls: readonly StepSigns[]): Map<StepSigns, StepSigns> {
  const retried = new Map<StepSigns, StepSigns>()
  const failed: StepSigns[] = []
  for (const call of calls) {
    const index = failed.findIndex(
      (old) =>
        old.span[1] <= call.span[0] &&
        kindAndModel(old) === kindAndModel(call) &&
        old.system === call.system &&
        old.input === call.input,
    )
    if (index >= 0) retried.set(call, failed.splice(index, 1)[0] as StepSigns)
    if (call.failed) failed.push(call)
  }
  return retried
}

/** The steps of one measurement. Both sides of a comparison share it, so that a step has one name in both. */
export class StepBook {
  #steps: KnownStep[] = []

  /** Calls with one system prompt are told apart by their order, and by their input where they run in parallel. */
  #matchExactly(calls: StepSigns[], free: Set<KnownStep>, found: Map<StepSigns, KnownStep>): void {
    for (const call of calls) {
      const isTwin = (other: Pick<KnownStep, 'system'>) => other.system === call.system
      const twins = [...free].filter((step) => step.group === kindAndModel(call) && isTwin(step))
      const races =
        twins.length > 1 &&
        calls.some((other) => kindAndModel(other) === kindAndModel(call) && isTwin(other) && overlap(call, other))
      const input = races && sketch(call.input, WORDS.input)
      const step = input ? best(twins, ({ inputSketch }) => likeness(inputSketch, input)) : twins[0]
      if (step && free.delete(step)) found.set(call, step)
    }
  }

  #matchNearly(calls: StepSigns[], free: Set<KnownStep>, found: Map<StepSigns, KnownStep>): void {
    const matches = calls.flatMap((call) => {
      const system = sketch(call.system, WORDS.system)
      return [...free]
        .filter((step) => step.group === kindAndModel(call) && isNear(step.systemSketch, system))
        .map((step) => ({ call, step, score: likeness(step.systemSketch, system) }))
    })
    for (const { call, step } of matches.sort((a, b) => b.score - a.score))
      if (!found.has(call) && free.delete(step)) found.set(call, step)
  }

  /** A call that is like no step is a new one, unless it takes the place of one that only the other side makes. */
  #place(call: StepSigns, free: Set<KnownStep>, maker: unknown): KnownStep {
    const group = kindAndModel(call)
    const idle = [...free].filter((step) => step.group === group)
    const rewritten = idle.length >= MOST_IDLE_STEPS ? idle[0] : idle.find(({ makers }) => !makers.has(maker))
    if (rewritten && free.delete(rewritten)) return rewritten
    const base = call.model ?? call.servedModel ?? call.kind
    const namesakes = this.#steps.filter(({ name }) => name === base || name.startsWith(`${base} #`)).length
    const step = {
      name: namesakes === 0 ? base : `${base} #${namesakes + 1}`,
      group,
      system: call.system,
      systemSketch: sketch(call.system, WORDS.system),
      inputSketch: sketch(call.input, WORDS.input),
      makers: new Set(),
    }
    this.#steps.push(step)
    return step
  }

  /** For one side of a comparison, or for an observation. */
  newSide(): NameSteps {
    const side: NameSteps = (calls) => this.name(calls, side)
    return side
  }

  /** The step of each of one run's calls, which come in the order in which they began. `maker` is the side. */
  name(calls: readonly StepSigns[], maker: unknown): string[] {
    const retried = findRetries(calls)
    const open = calls.filter((call) => !call.label && !retried.has(call))
    const free = new Set(this.#steps)
    const found = new Map<StepSigns, KnownStep>()
    this.#matchExactly(open, free, found)
    this.#matchNearly(
      open.filter((call) => !found.has(call)),
      free,
      found,
    )
    const names = new Map<StepSigns | undefined, string>()
    for (const call of calls) {
      const given = call.label ?? names.get(retried.get(call))
      const step = given ? undefined : (found.get(call) ?? this.#place(call, free, maker))
      step?.makers.add(maker)
      names.set(call, given ?? step?.name ?? '')
    }
    return [...names.values()]
  }
}
