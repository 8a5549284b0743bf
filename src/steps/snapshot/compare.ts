// Compares two call summaries. Each input is judged against itself: its totals decide, and its steps explain.

import type { CallSummary, InputSummary } from '../../result/call-summary.ts'
import { formatShort } from '../../result/format.ts'
import { withoutNumber } from '../../result/shape.ts'
import { median } from '../../stats/summary.ts'
import { groupBy } from '../../support/group-by.ts'
import { shared } from '../../support/shared.ts'
import { count } from '../../support/text.ts'
import { type StepChange, WHOLE_RUN } from '../step-order.ts'
import { explainSizes, type FoundChange, formatTokens } from './explain-size.ts'
import { nameForMessage } from './names.ts'
import { compareAcrossInputs, compareInput, type InputPair } from './rules.ts'
import { type MeanTotals, meanTotals, type PriceOf, TOTALS, totalsFor } from './totals.ts'

export const DEFAULT_MIN_TOKENS = 50
/** A live model's answers vary, so an input needs this many runs on both sides to be judged alone. */
export const MIN_LIVE_RUNS = 3
/** More steps of one model than this, with the same change, share one line. */
const MAX_ALIKE_LINES = 3

interface SummaryRule {
  tolerance: number
  minTokens: number
  priceOf: PriceOf
  /** Whether a real model answered `after`, so that its prompts vary by chance. */
  isLive?: boolean
}

export interface SummaryComparison {
  changes: StepChange[]
  /** The size of the harm in one line, if any change is worse. */
  harm: string | undefined
  /** Means over the inputs that both sides have. */
  before: MeanTotals
  after: MeanTotals
  /** Whether the cost grew, and less of the prompt is cacheable. */
  lostCache: boolean
  /** The inputs that only one side has, and how many were judged together. */
  added: InputSummary[]
  removed: InputSummary[]
  pooled: number
}

const numericOrder = () => shared('numeric order', () => new Intl.Collator('en', { numeric: true }))

const nameInput = ({ label, id }: InputSummary): string => label ?? `input ${id}`

export function listInputs(inputs: InputSummary[]): string {
  const names = inputs.map(nameInput).sort(numericOrder().compare)
  return names.slice(0, 3).join(', ') + (names.length > 3 ? ' and more' : '')
}

function pairInputs(before: CallSummary, after: CallSummary, isLive = false): InputPair[] {
  const stepsOf = (summary: CallSummary) => {
    const steps = new Map(summary.steps.map((step) => [step.step, step]))
    return ({ usage }: InputSummary) =>
      new Map(
        Object.entries(usage).flatMap(([name, used]) => {
          const step = steps.get(name)
          // A second spread would be many times slower, which shows in a diff of hundreds of tests.
          return step ? [[name, Object.assign({}, step, used)] as const] : []
        }),
      )
  }
  const [oldSteps, newSteps] = [stepsOf(before), stepsOf(after)]
  const oldInputs = new Map(before.inputs.map((input) => [input.id, input]))
  return after.inputs.flatMap((now) => {
    const was = oldInputs.get(now.id)
    if (!was) return []
    return {
      was,
      now,
      wasSteps: oldSteps(was),
      nowSteps: newSteps(now),
      isPooled: isLive && Math.min(was.runs, now.runs) < MIN_LIVE_RUNS,
    }
  })
}

/** Returns a function that says which totals of some inputs lie outside the range that they had. */
function judgeTotals(before: CallSummary, after: CallSummary, { tolerance, minTokens, priceOf }: SummaryRule) {
  const [oldTotals, newTotals] = [totalsFor(before, priceOf), totalsFor(after, priceOf)]
  return (pairs: InputPair[]) => {
    const [lows, highs] = (['min', 'max'] as const).map((end) => pairs.map(({ was }) => oldTotals(was, end)))
    const typical = pairs.map(({ now }) => newTotals(now, 'median'))
    const fewest = pairs.map(({ now, isPooled }) => newTotals(now, isPooled ? 'median' : 'min'))
    const steps = pairs.flatMap(({ nowSteps }) => [...nowSteps.values()])
    const tokenUsd = steps.reduce((most, step) => Math.max(most, priceOf(step)?.input ?? 0), 0) / 1e6
    const moves = TOTALS.map((total) => {
      const [slack, least] = total === 'calls' ? [0, 0] : [tolerance, minTokens * (total === 'usd' ? tokenUsd : 1)]
      const low = (lows ?? []).reduce((min, one) => Math.min(min, one[total]), Infinity)
      const high = (highs ?? []).reduce((max, one) => Math.max(max, one[total]), 0)
      const now = median(typical.map((one) => one[total])) ?? 0
      const atLeast = total === 'calls' ? (median(fewest.map(({ calls }) => calls)) ?? 0) : now
      // The last term absorbs the rounding of sums that were added in another order.
      const exceeds = (a: number, b: number) => a - b > Math.max(slack * b, least, 1e-9 * b)
      return { total, grew: exceeds(atLeast, high), shrank: exceeds(low, now) }
    })
    return {
      pairs,
      grown: moves.filter(({ grew }) => grew).map(({ total }) => total),
      shrank: moves.some(({ shrank }) => shrank),
    }
  }
}

/** Merges the same change on several inputs. Pooled inputs fail only if all of those that have the step show it. */
function listRuleChanges(pairs: InputPair[], priceOf: PriceOf): FoundChange[] {
  const all = pairs.flatMap((pair) => compareInput(pair, priceOf).map((change) => ({ ...change, pair })))
  const groups = groupBy(all, ({ step, topic, text, worse }) => JSON.stringify([step, topic ?? text, worse]))
  const pooled = pairs.filter(({ isPooled }) => isPooled)
  return [...groups.values()].map((alike) => {
    const { step, text, worse } = alike[0]
    const inputs = [...new Set(alike.map(({ pair }) => pair))]
    const canShow = ({ wasSteps, nowSteps, was, now }: InputPair) =>
      step === WHOLE_RUN
        ? was.streamsThrough !== false && now.streamsThrough !== null
        : wasSteps.has(step) && nowSteps.has(step)
    const isSure = () => inputs.some(({ isPooled }) => !isPooled) || inputs.length >= pooled.filter(canShow).length
    return { step, text, worse: worse && isSure(), inputs }
  })
}

function listLines(changes: FoundChange[], inputCount: number): StepChange[] {
  const sameWords = ({ step, text, worse }: FoundChange) =>
    JSON.stringify([withoutNumber(step.replace(/ \(.*/, '')), text.replace(/[\d,.]+/g, ''), worse])
  return [...groupBy(changes, sameWords).values()].flatMap((alike) => {
    const others = alike.length > MAX_ALIKE_LINES ? `; likewise ${count(alike.length - 1, 'more step')}` : ''
    return (others ? alike.slice(0, 1) : alike).map(({ step, text, worse, inputs }) => {
      const some = `, on ${inputs.length} of ${count(inputCount, 'input')} (${listInputs(inputs.map(({ now }) => now))})`
      return { step, text: `${text}${inputs.length < inputCount ? some : ''}${others}`, worse }
    })
  })
}

function describeHarm(before: MeanTotals, after: MeanTotals, inputs: string, hasGrown: boolean): string {
  const rise = (what: string, amount: (totals: MeanTotals) => number) =>
    hasGrown &&
    Math.round(amount(after)) > Math.round(amount(before)) &&
    `≈ ${formatTokens(amount(after))} ${what}, up from ≈ ${formatTokens(amount(before))}`
  const uncached = rise('uncached prompt tokens', ({ promptTokens, cachedTokens }) => promptTokens - cachedTokens)
  const tokens =
    (after.cachedTokens < before.cachedTokens && uncached) || rise('prompt tokens', ({ promptTokens }) => promptTokens)
  const perThousand = (usd: number) => `≈ $${usd < 1e-4 ? formatShort(1000 * usd, -1) : (1000 * usd).toFixed(2)}`
  if (hasGrown && before.costUsd !== null && after.costUsd !== null && after.costUsd > before.costUsd) {
    const cost = `a request now costs ${perThousand(after.costUsd)} per 1,000, up from ${perThousand(before.costUsd)} ${inputs}`
    return tokens ? `${cost}, and sends ${tokens}` : cost
  }
  if (tokens) return `a request now sends ${tokens} ${inputs}`
  if (after.calls > before.calls)
    return `a request now makes ${formatShort(after.calls)} calls, up from ${formatShort(before.calls)} ${inputs}`
  return `a request is now slower or more expensive ${inputs}`
}

export function compareSummaries(stored: CallSummary, current: CallSummary, rule: SummaryRule): SummaryComparison {
  const { priceOf } = rule
  const [before, after] = nameForMessage(stored, current)
  const pairs = pairInputs(before, after, rule.isLive)
  const pool = pairs.filter(({ isPooled }) => isPooled)
  const groups = [
    ...pairs.filter(({ isPooled }) => !isPooled).map((pair) => [pair]),
    ...(pool.length > 0 ? [pool] : []),
  ]
  const verdicts = groups.map(judgeTotals(before, after, rule))
  const hasOtherSteps = ({ wasSteps, nowSteps, isPooled }: InputPair) =>
    !isPooled && [...wasSteps.keys()].sort().join() !== [...nowSteps.keys()].sort().join()
  const grown = verdicts.filter((one) => one.grown.length > 0).flatMap((one) => one.pairs)
  const altered = verdicts
    .filter((one) => one.grown.length === 0 && (one.shrank || one.pairs.some(hasOtherSteps)))
    .flatMap((one) => one.pairs)
  const restrict = (some: InputPair[]) =>
    [
      { ...before, inputs: some.map(({ was }) => was) },
      { ...after, inputs: some.map(({ now }) => now) },
    ] as const
  const totalsOver = (some: InputPair[]) =>
    restrict(some).map((side) => meanTotals(side, priceOf)) as [MeanTotals, MeanTotals]

  const found = [
    ...explainSizes(grown, true),
    ...listRuleChanges(pairs, priceOf),
    ...compareAcrossInputs(...restrict(pairs)).map((change) => ({ ...change, inputs: pairs })),
    ...explainSizes(altered, false),
  ]
  const [was, now] = totalsOver(grown)
  // A total can grow with no step to blame for it, as when the same tokens go to a dearer model.
  if (grown.length > 0 && !found.some(({ worse }) => worse))
    found.push({ step: WHOLE_RUN, text: 'its prompts cost more in total', worse: true, inputs: grown })
  const failing = new Set([...grown, ...found.flatMap(({ worse, inputs }) => (worse ? inputs : []))])
  const share = `(${grown.length || failing.size} of ${count(pairs.length, 'input')})`
  const hasLargerPrompts = verdicts.some((one) => one.grown.some((total) => total !== 'calls'))
  const [allBefore, allAfter] = totalsOver(pairs)
  const paired = new Set(pairs.map((pair) => pair.now.id))
  return {
    changes: listLines(found, pairs.length),
    harm: failing.size > 0 ? describeHarm(was, now, share, hasLargerPrompts) : undefined,
    before: allBefore,
    after: allAfter,
    lostCache:
      now.cachedTokens < was.cachedTokens && now.cachedTokens * was.promptTokens < was.cachedTokens * now.promptTokens,
    added: current.inputs.filter(({ id }) => !paired.has(id)),
    removed: stored.inputs.filter(({ id }) => !paired.has(id)),
    pooled: pool.length,
  }
}
