import type { StepShape } from '../result/shape.ts'
import type { Span } from '../stats/spans.ts'
import { count } from '../support/text.ts'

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

type OrderedStep = Pick<StepShape, 'step' | 'waitsFor' | 'startsWith'>

/** `worse` means that the change makes a run slower or more expensive. */
export type StepChange = { step: string; text: string; worse: boolean }

/** Stands in for a step's name in a change to the run as a whole. */
export const WHOLE_RUN = 'the run'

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

/** Splits calls, given in start order, into those that started together. An answer always ends a group. */
export function groupParallel<C extends CallOrder>(calls: readonly C[], isNear: (first: C, call: C) => boolean): C[][] {
  const groups: C[][] = []
  let firstAnswerMs = -Infinity
  for (const call of calls) {
    const group = groups.at(-1) ?? []
    const joins = group[0] && call.span[0] < firstAnswerMs && isNear(group[0], call)
    if (joins) group.push(call)
    else groups.push([call])
    firstAnswerMs = Math.min(joins ? firstAnswerMs : Infinity, call.span[1])
  }
  return groups
}

/** Whether a step started after another had answered, or together with it, in every run that had both. */
type Relation = 'after' | 'together' | 'neither'

/** The order of an app's steps, keeping only what is true in every run. */
export class StepOrder {
  #relations = new Map<string, Map<string, Relation>>()

  add(run: readonly CallOrder[]): void {
    const firsts = [...new Map(run.toReversed().map((call) => [call.step, call])).values()].slice(-MAX_ORDERED_STEPS)
    for (const call of firsts) {
      const relations = this.#relations.get(call.step) ?? new Map<string, Relation>()
      this.#relations.set(call.step, relations)
      for (const other of firsts.filter((one) => one !== call)) {
        const now =
          other.span[1] <= call.span[0] ? 'after' : startTogether(call, other, firsts) ? 'together' : 'neither'
        relations.set(other.step, (relations.get(other.step) ?? now) === now ? now : 'neither')
      }
    }
  }

  #inEveryRun(step: string, how: Relation): string[] {
    const relations = [...(this.#relations.get(step) ?? [])]
    return relations.flatMap(([other, relation]) => (relation === how ? other : [])).sort()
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
export function mapAwaited(steps: OrderedStep[]): Map<string, Set<string>> {
  const all = new Map(steps.map(({ step, waitsFor }) => [step, new Set(waitsFor)]))
  for (const awaited of all.values())
    for (const step of awaited) for (const earlier of all.get(step) ?? []) awaited.add(earlier)
  return all
}

export const describeWait = (steps: string[], isNew = true): string =>
  `${isNew ? 'now' : 'no longer'} waits for ${steps.join(' and ')}`

/** Each step that exists before and after a change, in its two versions. */
export type StepPairs<S extends OrderedStep = OrderedStep> = [from: S, to: S][]

/**
 * Finds the steps that started together in one version and run in sequence in the other. A change of speed can look the
 * same, so a wait counts only if the awaited step itself waits for everything that the waiting step used to wait for.
 */
function findNewWaits(pairs: StepPairs, to: OrderedStep[], worse: boolean): StepChange[] {
  const names = new Map(pairs.map(([from, { step }]) => [from.step, step]))
  const origins = new Map(pairs.map(([from, { step }]) => [step, from]))
  const group = (step?: OrderedStep) => step?.startsWith ?? step?.step
  const awaitedBy = mapAwaited(to)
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
function countInARow(steps: OrderedStep[]): number {
  const depths = new Map<string, number>()
  for (const [step, awaited] of [...mapAwaited(steps)].sort(([, a], [, b]) => a.size - b.size))
    depths.set(step, 1 + Math.max(0, ...[...awaited].map((earlier) => depths.get(earlier) ?? 0)))
  return Math.max(0, ...depths.values())
}

export function compareOrder(pairs: StepPairs, before: OrderedStep[], after: OrderedStep[]): StepChange[] {
  const longer = findNewWaits(pairs, after, true)
  const [was, now] = [countInARow(before), countInARow(after)]
  const last = longer.at(-1)
  if (last && now > was) last.text += `, so ${count(was, 'call')} in a row ${was > 1 ? 'become' : 'becomes'} ${now}`
  const reversed: StepPairs = pairs.map(([from, to]) => [to, from])
  return [...longer, ...findNewWaits(reversed, before, false)]
}

/** Compares whether the app sends its first byte before the answer has ended. `null` means that it could not be told. */
export function compareFirstByte(was: boolean | null, now: boolean | null): Omit<StepChange, 'step'>[] {
  if (was === null || was === now || (!was && now === null)) return []
  if (now) return [{ text: 'the first byte now leaves before the answer has ended', worse: false }]
  if (now === false) return [{ text: 'the first byte now waits until the answer has ended', worse: true }]
  return [
    { text: 'the first byte was not judged: the stream was left unread, or its answer came all at once', worse: false },
  ]
}
