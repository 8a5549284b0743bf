import type { StepShape } from '../result/shape.ts'
import type { Span } from '../stats/spans.ts'

/** When one call happened within its run. */
export interface CallOrder {
  step: string
  /** The call's parallel group: calls that start with no wait between them have the same number. */
  wave: number
  /** From the call's start until its answer was complete. */
  span: Span
  /** The span in the recording, since a replay answers immediately. */
  recorded?: Span
}

/** Calls also start together if the gap is below both limits: an absolute one, and a fraction of the shorter call. */
const MAX_START_GAP = { ms: 3, fraction: 0.1 }

/** Only this many steps of a run are ordered, because the work is quadratic. */
const MAX_ORDERED_STEPS = 100

function beginClose([aStart, aEnd]: Span, [bStart, bEnd]: Span): boolean {
  const gapMs = Math.abs(aStart - bStart)
  return gapMs < MAX_START_GAP.ms && gapMs < MAX_START_GAP.fraction * Math.min(aEnd - aStart, bEnd - bStart)
}

/** Whether two calls of `run` started together, with no answer between them that a faster server could move. */
export function startTogether(a: CallOrder, b: CallOrder, run: readonly CallOrder[]): boolean {
  if (a.wave !== b.wave && !beginClose(a.recorded ?? a.span, b.recorded ?? b.span)) return false
  return run.every(({ span: [, answeredMs] }) => answeredMs <= a.span[0] === answeredMs <= b.span[0])
}

/** Of the runs that had both steps, in how many one started after the other had answered, or together with it. */
interface Relation {
  runs: number
  after: number
  together: number
}

/** The order of an app's steps, keeping only what is true in every run. */
export class StepOrder {
  #relations = new Map<string, Map<string, Relation>>()

  add(run: readonly CallOrder[]): void {
    const firsts = [...new Map(run.toReversed().map((call) => [call.step, call])).values()].slice(-MAX_ORDERED_STEPS)
    for (const call of firsts) {
      const relations = this.#relations.get(call.step) ?? new Map<string, Relation>()
      this.#relations.set(call.step, relations)
      for (const other of firsts.filter((one) => one !== call)) {
        const relation = relations.get(other.step) ?? { runs: 0, after: 0, together: 0 }
        relations.set(other.step, relation)
        relation.runs++
        if (other.span[1] <= call.span[0]) relation.after++
        else if (startTogether(call, other, firsts)) relation.together++
      }
    }
  }

  #inEveryRun(step: string, how: 'after' | 'together'): string[] {
    const relations = [...(this.#relations.get(step) ?? [])]
    return relations.flatMap(([other, relation]) => (relation[how] === relation.runs ? other : [])).sort()
  }

  of(step: string): Pick<StepShape, 'waitsFor' | 'startsWith'> {
    const earlier = this.#inEveryRun(step, 'after')
    const implied = new Set(earlier.flatMap((other) => this.#inEveryRun(other, 'after')))
    const [first] = this.#inEveryRun(step, 'together')
    return {
      waitsFor: earlier.filter((other) => !implied.has(other)),
      startsWith: first !== undefined && first < step ? first : null,
    }
  }
}

/** For each step, every step that it waits for, directly or through others. */
export function mapAwaited(steps: readonly Pick<StepShape, 'step' | 'waitsFor'>[]): Map<string, Set<string>> {
  const all = new Map(steps.map(({ step, waitsFor }) => [step, new Set(waitsFor)]))
  for (const awaited of all.values())
    for (const step of awaited) for (const earlier of all.get(step) ?? []) awaited.add(earlier)
  return all
}

export const describeWait = (steps: string[], isNew = true): string =>
  `${isNew ? 'now' : 'no longer'} waits for ${steps.join(' and ')}`
