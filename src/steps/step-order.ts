import type { StepShape } from '../result/shape.ts'
import type { Span } from '../stats/spans.ts'

/** One call's place in the order of its run. */
export interface Ordered {
  step: string
  /** Calls that begin with no wait between them share a number. */
  wave: number
  /** From its start until it had answered. */
  span: Span
  /** The same as it was recorded, since a replay answers at once. */
  recorded?: Span
}

/** Starts this close are together too, where the calls take many times as long. */
const CLOSE = { ms: 3, share: 0.1 }

/** The order of more steps than this is not kept, since that takes their number squared. */
const MOST_STEPS = 100

function beginClose([aStart, aEnd]: Span, [bStart, bEnd]: Span): boolean {
  const gapMs = Math.abs(aStart - bStart)
  return gapMs < CLOSE.ms && gapMs < CLOSE.share * Math.min(aEnd - aStart, bEnd - bStart)
}

/** Two calls of `run` began with nothing between them that a faster server could change. */
export function startTogether(a: Ordered, b: Ordered, run: readonly Ordered[]): boolean {
  if (a.wave !== b.wave && !beginClose(a.recorded ?? a.span, b.recorded ?? b.span)) return false
  return run.every(({ span: [, answeredMs] }) => answeredMs <= a.span[0] === answeredMs <= b.span[0])
}

/** How one step stood to another, over the runs that had both. */
interface Relation {
  runs: number
  after: number
  together: number
}

/** The order of an app's steps, as far as it holds over its runs. */
export class StepOrder {
  #relations = new Map<string, Map<string, Relation>>()

  add(run: readonly Ordered[]): void {
    const firsts = [...new Map(run.toReversed().map((call) => [call.step, call])).values()].slice(-MOST_STEPS)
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
