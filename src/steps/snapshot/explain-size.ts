// Says which steps explain a change in a run's totals.

import { AMOUNTS, type Amount, PROMPT_PARTS } from '../../result/call-summary.ts'
import { formatChange, formatShort } from '../../result/format.ts'
import { sum } from '../../stats/summary.ts'
import { groupBy } from '../../support/group-by.ts'
import { count } from '../../support/text.ts'
import type { StepChange } from '../step-order.ts'
import type { InputPair, UsedStep } from './rules.ts'

/** A change, and the inputs that show it. */
export type FoundChange = StepChange & { inputs: InputPair[] }

type StepVersions = { pair: InputPair; was?: UsedStep; now?: UsedStep }

const PART_NAMES: Record<(typeof PROMPT_PARTS)[number], string> = {
  systemTokens: 'system prompt',
  toolTokens: 'tools',
  schemaTokens: 'output schema',
  messageTokens: 'messages',
  mediaTokens: 'images and attachments',
}

/** A change in tokens is named only if it is at least this fraction of the largest one. */
const NOTABLE_FRACTION = 0.1

export const formatTokens = (tokens: number): string => Math.round(tokens).toLocaleString('en-US')

const describeTokens = (what: string, from: number, to: number) =>
  `${what} ≈ ${formatTokens(from)} → ${formatTokens(to)} tokens${from > 0 ? ` (${formatChange(to / from - 1)})` : ''}`

/** The mean of each amount over some inputs, and the sums that follow from them. */
function average(versions: StepVersions[], side: 'was' | 'now') {
  const mean = (amount: Amount) => sum(versions.map((one) => one[side]?.[amount].median ?? 0)) / versions.length
  const amounts = Object.fromEntries(AMOUNTS.map((amount) => [amount, mean(amount)])) as Record<Amount, number>
  const tokens = sum(PROMPT_PARTS.map((part) => amounts[part]))
  const written = amounts.cacheWriteTokens + amounts.longCacheWriteTokens
  return { ...amounts, tokens, written, cached: tokens > 0 ? amounts.cacheReadTokens / tokens : 0 }
}

/** `size` is how many tokens the change adds, or `Infinity` for one that is always named. */
type SizeChange = { text: string; size: number }

function describeCache(versions: StepVersions[]): SizeChange[] {
  const [was, now] = [average(versions, 'was'), average(versions, 'now')]
  // Tokens that were added or removed with the prompt are not a change in the cache.
  const lost = was.cacheReadTokens - now.cacheReadTokens - Math.max(0, was.tokens - now.tokens)
  const won = now.cacheReadTokens - was.cacheReadTokens - Math.max(0, now.tokens - was.tokens)
  const shares = `≈ ${Math.floor(100 * was.cached)}% → ${Math.floor(100 * now.cached)}%`
  const lossOf = ({ was, now }: StepVersions) => (was?.cacheReadTokens.median ?? 0) - (now?.cacheReadTokens.median ?? 0)
  const cause = versions.reduce((a, b) => (lossOf(b) > lossOf(a) ? b : a)).now?.uncachedBecause
  const what =
    now.cacheReadTokens < was.cacheReadTokens / 2
      ? `the prompt cache is lost (${shares} cached)`
      : `less is cached (${shares})`
  if (lost > 0) return [{ text: `${what}${cause ? `: ${cause}` : ''}`, size: lost }]
  if (won > 0) return [{ text: `more is cached (${shares})`, size: -won }]
  const paid = now.written - was.written - Math.max(0, now.tokens - was.tokens)
  return paid > 0
    ? [{ text: describeTokens('cache writes, which cost extra,', was.written, now.written), size: paid }]
    : []
}

function describeKept(versions: StepVersions[]): SizeChange[] {
  const [was, now] = [average(versions, 'was'), average(versions, 'now')]
  const prompts = was.tokens === now.tokens ? '' : `, ${describeTokens('prompts', was.tokens, now.tokens)}`
  const calls = `calls ${formatShort(was.calls)} → ${formatShort(now.calls)}${prompts}`
  const sizes =
    was.calls === now.calls
      ? PROMPT_PARTS.map((part) => ({
          text: describeTokens(PART_NAMES[part], was[part], now[part]),
          size: now[part] - was[part],
        }))
      : [{ text: calls, size: (now.calls - was.calls) * Infinity }]
  return [...describeCache(versions), ...sizes]
}

function describeNew(
  versions: StepVersions[],
  { step, kind, model, background, uncachedBecause }: UsedStep,
  lostCache: boolean,
): string {
  const { calls, tokens, cached } = average(versions, 'now')
  const noun = `${background ? 'background ' : ''}${kind === 'generation' ? '' : `${kind} `}call`
  const what = calls > 1 ? `step of ${count(Math.round(calls), noun)}` : noun
  const target = model && !step.includes(model) ? ` to ${model}` : ''
  const cause = lostCache && uncachedBecause ? ` (≈ ${Math.floor(100 * cached)}% cached): ${uncachedBecause}` : ''
  return `is a new ${what}${target}, with ≈ ${formatTokens(tokens)} prompt tokens${cause}`
}

const hasChanged = ({ was, now }: StepVersions) =>
  AMOUNTS.some((amount) => was?.[amount].median !== now?.[amount].median)

/** Describes what changed in these inputs, largest first. With `hasFailed`, whatever adds to a run counts as worse. */
export function explainSizes(pairs: InputPair[], hasFailed: boolean): FoundChange[] {
  const all = pairs.flatMap((pair) =>
    [...new Set([...pair.nowSteps.keys(), ...pair.wasSteps.keys()])].map((step) => ({
      step,
      pair,
      was: pair.wasSteps.get(step),
      now: pair.nowSteps.get(step),
    })),
  )
  const groups = groupBy(
    all.filter(hasChanged),
    ({ step, was, now }) => `${was ? (now ? 'kept' : 'gone') : 'new'} ${step}`,
  )
  const lostCache = average(all, 'now').cacheReadTokens < average(all, 'was').cacheReadTokens
  const found = [...groups.values()].flatMap((versions) => {
    const { step, was, now } = versions[0]
    const inputs = versions.map(({ pair }) => pair)
    if (!now) return { step, inputs, text: 'is no longer called', size: -Infinity }
    const changes = was ? describeKept(versions) : [{ text: describeNew(versions, now, lostCache), size: Infinity }]
    return changes.map((change) => ({ step, inputs, ...change }))
  })
  const largest = found.reduce(
    (most, { size }) => (Number.isFinite(size) ? Math.max(most, hasFailed ? size : Math.abs(size)) : most),
    0,
  )
  return found
    .filter(({ size }) => size !== 0 && Math.abs(size) >= NOTABLE_FRACTION * largest)
    .sort((a, b) => Math.abs(b.size) - Math.abs(a.size) || 0)
    .map(({ size, ...change }) => ({ ...change, worse: hasFailed && size > 0 }))
}
